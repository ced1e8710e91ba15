import type { AccountErrorCause } from '../../protocol/views.ts'
import type { Alert } from './webhook.ts'

/** Health is tracked by each gateway process, so every replica that sees the change sends its own alert. */
export function buildAccountAlert(accountId: string, isDegraded: boolean, cause: AccountErrorCause | undefined): Alert {
  if (!isDegraded)
    return { event: 'account.recovered', text: `Account ${accountId} has recovered.`, account_id: accountId }
  const text = `Account ${accountId} is degraded${cause ? ` (${cause})` : ''}.`
  return { event: 'account.degraded', text, account_id: accountId, cause: cause ?? null }
}
