import { describeAccountError } from '../../factory/doctor/accounts.ts'
import type { AccountsView, AccountView } from '../../protocol/views.ts'
import { openControlPlane } from '../control-plane.ts'
import { formatTable, printJson, printToStderr, printToStdout } from '../output.ts'

export async function listAccounts(flags: { dataRoot?: string; json?: boolean }): Promise<void> {
  const controlPlane = await openControlPlane(flags)
  const view = await controlPlane.read<AccountsView>('/control/v2/accounts')
  if (flags.json) return printJson(view)
  const rows = view.accounts.map((account) => [
    account.account_id,
    account.provider_binding,
    account.administrative_state,
    account.configured ? account.health : 'no key',
    account.lease_count,
    account.in_flight_count,
    account.models.join(','),
    describeLastError(account),
  ])
  printToStdout(
    formatTable([['ACCOUNT', 'PROVIDER', 'STATE', 'HEALTH', 'LEASES', 'OPEN', 'MODELS', 'LAST ERROR'], ...rows]),
  )
  for (const { source, detail, hint } of view.reload_errors)
    printToStderr(`warning: the last reload of ${source} failed: ${detail}`, `hint: ${hint}`)
}

const describeLastError = ({ last_error: error, cooldown_until: cooldownEnd }: AccountView): string =>
  error ? `${describeAccountError(error)}${cooldownEnd ? `; cooling down until ${cooldownEnd}` : ''}` : '-'
