import { allowsRepository, servesModel } from '../../protocol/account.ts'
import { type ApiName, DEFAULT_API } from '../../protocol/api.ts'
import { FAMILY_PROVIDER, getProviderForModel } from '../../protocol/model.ts'
import { compareStrings, normalizeName } from '../../protocol/text.ts'
import type { AccountReason, RejectedAccount } from './decision.ts'
import type { Account, PolicyAction, RouteContext } from './schema.ts'

export type AccountContext = Pick<RouteContext, 'accounts' | 'repo' | 'apis' | 'model_requirement'>

export interface AccountSelection {
  /** In pool order, else by rank, then by id. */
  eligible: Account[]
  rejected: RejectedAccount[]
}

export const isFileAccount = (account: Account): boolean => account.models !== undefined

export const canServeModel = (
  { models, provider_binding }: Pick<Account, 'models' | 'provider_binding'>,
  model: string,
): boolean => (models ? servesModel({ models }, model) : getProviderForModel(model) === provider_binding)

export const servesAnyApi = ({ apis = [DEFAULT_API] }: Account, acceptedApis?: readonly ApiName[]): boolean =>
  !acceptedApis || apis.some((api) => acceptedApis.includes(api))

/** Returns why the `provider_lock` or `account_pool` of `action` excludes `account`, or null. */
export function getExclusionReason({ provider_lock, account_pool }: PolicyAction, account: Account) {
  if (provider_lock !== null && account.provider_binding !== provider_lock) return 'provider-lock-mismatch'
  return account_pool.length > 0 && getPoolIndex(account_pool, account) < 0 ? 'not-in-pool' : null
}

function getPoolIndex(pool: readonly string[], { account_id }: Account): number {
  return pool.findIndex((name) => normalizeName(name) === normalizeName(account_id))
}

/**
 * Partitions `context.accounts` by whether `action` allows them to serve `model`, which is null if it is unknown.
 * `isAnthropicModel` restricts legacy accounts only, because a file account lists the models that it serves.
 */
export function selectAccounts(
  action: PolicyAction,
  context: AccountContext,
  model: string | null,
  isAnthropicModel: boolean,
): AccountSelection {
  const getIneligibilityReason = (account: Account): AccountReason | null => {
    if (!account.configured) return 'not-configured'
    if (account.administrative_state !== 'enabled') return `administrative-${account.administrative_state}`
    const exclusionReason = getExclusionReason(action, account)
    if (exclusionReason) return exclusionReason
    if (!allowsRepository({ repo_ids: account.repo_ids ?? [] }, context.repo.canonical)) return 'repo-not-allowed'
    if (!servesAnyApi(account, context.apis)) return 'api-not-served'
    const requiresAnthropic = isFileAccount(account)
      ? context.model_requirement.kind === 'literal_family'
      : isAnthropicModel
    if (requiresAnthropic && account.provider_binding !== FAMILY_PROVIDER) return 'anthropic-lane-required'
    if (model === null || canServeModel(account, model)) return null
    return isFileAccount(account) ? 'model-not-served' : 'model-lane-mismatch'
  }
  const selection: AccountSelection = { eligible: [], rejected: [] }
  for (const account of context.accounts) {
    const reason = getIneligibilityReason(account)
    if (reason) selection.rejected.push({ account_id: account.account_id, reason })
    else selection.eligible.push(account)
  }
  const getRank = ({ rank = Number.MAX_SAFE_INTEGER }: Account) => rank
  selection.eligible.sort(
    (left, right) =>
      getPoolIndex(action.account_pool, left) - getPoolIndex(action.account_pool, right) ||
      getRank(left) - getRank(right) ||
      compareStrings(left.account_id, right.account_id),
  )
  return selection
}
