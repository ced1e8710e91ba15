import { isDeepStrictEqual } from 'node:util'
import { type Account, isLegacyAccountId } from '../../protocol/account.ts'
import { getLegacyAccountId } from '../../protocol/model.ts'
import type { AccountError, AccountsView, AccountView } from '../../protocol/views.ts'
import { formatList } from '../policy/format.ts'
import type { Settings } from '../settings/schema.ts'
import { createFailedCheck, createPassedCheck, createWarningCheck, type DiagnosticCheck } from './check.ts'

const COPY_HINT = "make gateway_accounts_file equal to the gateway's GATEWAY_ACCOUNTS_FILE, and send the gateway SIGHUP"

const ERROR_DESCRIPTIONS: Record<AccountError['cause'], [description: string, hint: string]> = {
  credit_exhausted: ['out of credit', 'add credit, or add another account and fallback_on: [credit_exhausted]'],
  rate_limited: ['rate limited', 'lower the concurrency, or add another account and fallback_on: [rate_limited]'],
  unavailable: ['unavailable', "check the account's key and base_url, and the provider's status"],
  invalid_response: ['invalid response', "check the account's base_url, and the provider's status"],
}

export const describeAccountError = ({ cause, status_code, at }: AccountError): string =>
  `${ERROR_DESCRIPTIONS[cause][0]}${status_code === null ? '' : ` (${status_code})`} at ${at}`

/** Compares the factory's accounts with the gateway's, and reports the health of each. */
export function checkAccounts(view: AccountsView, settings: Settings): DiagnosticCheck[] {
  // A gateway of another implementation or version may omit fields.
  const gatewayAccounts = Array.isArray(view.accounts) ? view.accounts : []
  const factoryIds = [...settings.accounts.map(({ id }) => id), ...settings.gateway_accounts.map(getLegacyAccountId)]
  const reloadChecks = (view.reload_errors ?? []).map(({ source, detail, hint, at }) =>
    createWarningCheck(`reload ${source}`, `failed at ${at}, so the earlier values apply: ${detail}`, hint),
  )
  const fileChecks = checkAccountsFile(gatewayAccounts, settings)
  const accountChecks = gatewayAccounts.flatMap((account) => {
    const isListed = factoryIds.includes(account.account_id)
    const isLegacy = isLegacyAccountId(account.account_id)
    const name = `account ${isLegacy && !settings.gateway_accounts_file ? account.provider_binding : account.account_id}`
    if (isLegacy && !isListed && !account.configured)
      return settings.gateway_accounts_file ? [] : createPassedCheck(name, 'is not in use')
    return (isLegacy && checkLegacyListing(name, account, isListed)) || checkHealth(name, account)
  })
  const hasUsableAccount = gatewayAccounts.some(
    ({ account_id, configured, administrative_state: state = 'enabled' }) =>
      configured && state === 'enabled' && (factoryIds.includes(account_id) || !settings.gateway_accounts_file),
  )
  const hint = 'add one with `hfroute account add`, or enable one with `hfroute account enable`'
  const usableChecks = hasUsableAccount ? [] : [createFailedCheck('accounts', 'no account can take a spawn', hint)]
  return [...reloadChecks, ...fileChecks, ...accountChecks, ...usableChecks]
}

function checkAccountsFile(gatewayAccounts: AccountView[], { accounts, gateway_accounts_file }: Settings) {
  const name = 'accounts file'
  const fileViews = gatewayAccounts.filter(({ account_id }) => !isLegacyAccountId(account_id))
  const [factoryIds, gatewayIds] = [accounts.map(({ id }) => id), fileViews.map(({ account_id }) => account_id)]
  if (!gateway_accounts_file) {
    const detail = `the gateway has ${formatList(gatewayIds)}, but gateway_accounts_file is not set`
    return gatewayIds.length > 0 ? [createWarningCheck(name, detail, 'set it to a copy of that file')] : []
  }
  const missingIds = factoryIds.filter((id) => !gatewayIds.includes(id))
  const extraIds = gatewayIds.filter((id) => !factoryIds.includes(id))
  const differences = [
    missingIds.length > 0 && `the gateway lacks ${formatList(missingIds)}`,
    extraIds.length > 0 && `only the gateway has ${formatList(extraIds)}`,
    missingIds.length + extraIds.length === 0 &&
      !isDeepStrictEqual(factoryIds, gatewayIds) &&
      'the gateway has the accounts in another order',
    ...accounts.map((account) => {
      const view = fileViews.find(({ account_id }) => account_id === account.id)
      const fields = view ? listDifferingFields(account, view) : []
      return fields.length > 0 && `${account.id} has another ${fields.join(', ')} on the gateway`
    }),
  ].filter((difference) => difference !== false)
  if (differences.length === 0) return [createPassedCheck(name, "matches the gateway's")]
  return differences.map((difference) => createWarningCheck(name, difference, COPY_HINT))
}

/** Compares the fields that affect routing. The key's source may differ between hosts. */
function listDifferingFields(account: Account, view: AccountView): string[] {
  const sharedFields = ['apis', 'models', 'repo_ids', 'billing', 'max_concurrent_requests'] as const
  return [
    ...(account.provider === view.provider_binding ? [] : ['provider']),
    ...(view.base_origin === null || view.base_origin === new URL(account.base_url).origin ? [] : ['base_url']),
    ...sharedFields.filter((field) => !isDeepStrictEqual(account[field], view[field])),
  ]
}

function checkLegacyListing(name: string, { configured }: AccountView, isListed: boolean): DiagnosticCheck | null {
  if (!isListed)
    return createWarningCheck(
      name,
      'is served by the gateway, but policy will not choose it',
      'add the provider to gateway_accounts',
    )
  if (configured) return null
  return createWarningCheck(
    name,
    'is in gateway_accounts, but the gateway has no credential for it',
    'give the gateway its base URL and key, or remove the provider from gateway_accounts',
  )
}

function checkHealth(name: string, account: AccountView): DiagnosticCheck {
  const { account_id: id, administrative_state: state = 'enabled', last_error: error, health } = account
  if (!account.configured) {
    const hint = account.credential_env
      ? `start the gateway with ${account.credential_env} set`
      : 'write the key to its api_key_file, and send the gateway SIGHUP'
    return createWarningCheck(name, 'has no key on the gateway', hint)
  }
  if (state !== 'enabled') return createWarningCheck(name, `is ${state}`, `to undo: hfroute account enable ${id}`)
  const lastErrorText = error ? `; last error: ${describeAccountError(error)}` : ''
  const hint = error ? ERROR_DESCRIPTIONS[error.cause][1] : "check the provider's key, credit and status"
  if (health === 'degraded')
    return createWarningCheck(
      name,
      `is degraded: ${account.observed_error_count} recent upstream errors${lastErrorText}`,
      hint,
    )
  if (error && error.at > (account.last_success_at ?? ''))
    return createWarningCheck(name, `failed its last request: ${describeAccountError(error)}`, hint)
  return createPassedCheck(name, health === 'healthy' ? 'is healthy' : 'is configured, with no recent requests')
}
