import type { ComponentProps } from 'react'
import { Button } from '../components/basics.tsx'
import { useSession, useWriteGate } from '../components/session.tsx'
import type { Action } from '../state/actions.ts'

/** Opens the confirmation of `action`. It is disabled while the factory is unreachable or read-only. */
export function ActionButton({ action, ...buttonProps }: { action: Action } & ComponentProps<'button'>) {
  const { actions } = useSession()
  return <Button {...buttonProps} disabled={useWriteGate() !== 'enabled'} onClick={() => actions.propose(action)} />
}
