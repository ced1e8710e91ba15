import type { AccountState } from '../../protocol/account.ts'
import type { AccountErrorCause } from '../../protocol/views.ts'
import { getLeaseAccountIds, type Lease } from '../keys/store.ts'
import type { RegisteredAccount } from './registry.ts'
import { type AccountRefusal, type ConfiguredAccount, shouldFailOver } from './types.ts'

/** The changing facts about accounts that selection depends on. */
export interface AccountAvailability {
  getState(accountId: string): AccountState
  /** The cause of the account's cooldown, or null if it is not cooling down. */
  getCooldownCause(accountId: string): AccountErrorCause | null
  hasFreeSlot(accountId: string): boolean
}

/** The accounts that may serve `model`, in preference order. `model` is null for an unbound key. */
export interface CandidateRoute<Model = string> {
  model: Model
  accounts: readonly RegisteredAccount[]
}

export type RouteHoldReason = 'account-not-configured' | 'no-available-account' | 'budget-exhausted'

export type RouteChoice<Model> =
  | { model: Model; accounts: readonly [RegisteredAccount, ...RegisteredAccount[]] }
  | { reason: RouteHoldReason; account: RegisteredAccount | undefined }

/**
 * Chooses the model and accounts of a new lease: the first of `routes` with an enabled account that is not cooling
 * down, or else the first with any enabled account. Accounts that are cooling down come last.
 * @param canFailOver If false, only the first account is used, so the search stops there.
 */
export function chooseRoute<Model>(
  routes: ReadonlyArray<CandidateRoute<Model>>,
  availability: AccountAvailability,
  canFailOver: boolean,
): RouteChoice<Model> {
  let lastResort: RouteChoice<Model> | undefined
  for (const { model, accounts } of routes) {
    const ready: RegisteredAccount[] = []
    const cooling: RegisteredAccount[] = []
    for (const account of accounts) {
      if (!account.target || availability.getState(account.id) !== 'enabled') continue
      ;(availability.getCooldownCause(account.id) ? cooling : ready).push(account)
      if (!canFailOver && ready.length > 0) break
    }
    const ordered = ready.concat(cooling) as [RegisteredAccount]
    if (ready.length > 0) return { model, accounts: ordered }
    if (cooling.length > 0) lastResort ??= { model, accounts: ordered }
  }
  if (lastResort) return lastResort
  const accounts = routes.flatMap((route) => route.accounts)
  const configured = accounts.find(({ target }) => target)
  return configured
    ? { reason: 'no-available-account', account: configured }
    : { reason: 'account-not-configured', account: accounts[0] }
}

export interface NextAccountQuery {
  lease: Lease
  /** The account that last served `lease`. */
  currentAccountId: string
  triedAccountIds: readonly string[]
  checkAccount(accountId: string): ConfiguredAccount | AccountRefusal
}

/**
 * Chooses the account of a request's next attempt. The request leaves `currentAccountId` only for a cause in
 * `lease.fallbackOn`. After that it prefers a ready account, then one without a free slot, then one that is cooling down.
 */
export function chooseNextAccount(
  { lease, currentAccountId, triedAccountIds, checkAccount }: NextAccountQuery,
  availability: AccountAvailability,
): ConfiguredAccount | AccountRefusal {
  const current = checkAccount(currentAccountId)
  if (triedAccountIds.length === 0 && !shouldLeaveAccount(lease, current, availability)) return current

  let saturated: ConfiguredAccount | undefined
  let cooling: ConfiguredAccount | undefined
  for (const accountId of new Set([currentAccountId, ...getLeaseAccountIds(lease)])) {
    if (triedAccountIds.includes(accountId)) continue
    const account = checkAccount(accountId)
    if (typeof account === 'string') continue
    if (availability.getCooldownCause(accountId)) cooling ??= account
    else if (availability.hasFreeSlot(accountId)) return account
    else saturated ??= account
  }
  return saturated ?? cooling ?? (typeof current === 'string' ? current : 'account-not-configured')
}

function shouldLeaveAccount(
  lease: Lease,
  account: ConfiguredAccount | AccountRefusal,
  availability: AccountAvailability,
): boolean {
  if (!lease.fallbackOn) return false
  if (typeof account === 'string') return shouldFailOver(lease, 'unavailable')
  const cause = availability.getCooldownCause(account.id)
  // Nothing has been sent yet, so avoiding an account that returns invalid responses cannot bill twice.
  if (shouldFailOver(lease, cause === 'invalid_response' ? 'unavailable' : cause)) return true
  return shouldFailOver(lease, 'rate_limited') && !availability.hasFreeSlot(account.id)
}
