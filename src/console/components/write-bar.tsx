import type { FormEvent } from 'react'
import { createApiError } from '../../factory/api/errors.ts'
import type { WriteGate } from '../../factory/api/wire.ts'
import type { TokenState } from '../state/operator.ts'
import { Button, MessageText, Notice } from './basics.tsx'
import { useObservable, useSession } from './session.tsx'

export function GateNotice({ gate }: { gate: WriteGate | null }) {
  if (gate === null || gate === 'enabled') return null
  const { detail, hint } = createApiError(gate).body
  return (
    <Notice tone="neutral" title={`Read-only (${gate}).`}>
      <MessageText fragments={[detail, hint]} />
    </Notice>
  )
}

const TOKEN_MESSAGES: Record<Exclude<TokenState, 'held'>, string> = {
  none: 'The factory’s HYDRAFLOW_OPERATOR_TOKEN. It is kept in this tab’s memory only.',
  refused: 'The factory did not accept that token. Enter its HYDRAFLOW_OPERATOR_TOKEN.',
  malformed: 'That is not a token: it is empty, or holds characters that no token has.',
}

interface WriteBarProps {
  gate: WriteGate
  action: string
  ready: boolean
  busy: boolean
  onWrite(): void
  onCancel(): void
  isDestructive?: boolean
}

/** The submit and cancel controls of every write. Shows the token input only while no operator token is stored. */
export function WriteBar({ gate, action, ready, busy, onWrite, onCancel, isDestructive }: WriteBarProps) {
  const { operator } = useSession()
  const tokenState = useObservable(operator)

  // The token input is uncontrolled, because React copies a controlled value into the DOM `value` attribute.
  function handleSubmit(event: FormEvent<HTMLFormElement>) {
    event.preventDefault()
    const field = event.currentTarget.querySelector('input')
    if (field) operator.setToken(field.value)
    event.currentTarget.reset()
    onWrite()
  }

  const needsToken = gate === 'enabled' && tokenState !== 'held'
  return (
    <form className="stack" onSubmit={handleSubmit}>
      {needsToken && tokenState !== 'none' && <Notice tone="bad" title={TOKEN_MESSAGES[tokenState]} />}
      <div className="row write-bar">
        {needsToken && (
          <input
            className="grow"
            type="password"
            aria-label="Operator token"
            placeholder="Operator token"
            autoComplete="one-time-code"
            required
          />
        )}
        <button
          type="submit"
          className={isDestructive ? 'primary danger' : 'primary'}
          disabled={!ready || busy || gate !== 'enabled'}
        >
          {action}
        </button>
        <Button disabled={busy} onClick={onCancel}>
          Cancel
        </Button>
      </div>
      {needsToken && tokenState === 'none' && <small className="muted">{TOKEN_MESSAGES.none}</small>}
    </form>
  )
}
