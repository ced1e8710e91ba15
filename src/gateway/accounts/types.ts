import type { Cancel } from '../../ports.ts'
import type { Account, FailoverCause } from '../../protocol/account.ts'
import type { AccountErrorCause } from '../../protocol/views.ts'
import type { Lease } from '../keys/store.ts'

export interface UpstreamTarget {
  origin: string
  /** The path of `base_url`, without a trailing slash. On an OpenAI account it replaces the client's `/v1`. */
  basePath: string
  /** Alternating names and values: the credential, the account's `headers` and `accept-encoding: identity`. */
  gatewayHeaders: readonly string[]
  /** Lower-case names of the account's `headers`. The client's headers with these names must not be forwarded. */
  overriddenHeaderNames: readonly string[]
}

/** An account that has a key. A reload replaces the object, so do not retain it across a wait. */
export interface ConfiguredAccount extends Account {
  target: UpstreamTarget
}

export type AccountRefusal =
  | 'account-not-configured'
  | 'account-disabled'
  /** The account's `models` does not match the requested model. */
  | 'model-not-allowed'
  /** A reload removed the lease's repository or API from the account. */
  | 'account-not-allowed'

export type AttemptOutcome =
  | { kind: 'success' }
  | { kind: 'error'; cause: AccountErrorCause; statusCode: number | null; retryAfterMs?: number | null }
  /** A response that says nothing about the account's health: a client error, or a token count. */
  | { kind: 'neutral' }
  /** The client or the gateway ended the request first. */
  | { kind: 'aborted' }

/** The part of the account service that the data plane uses. Every method is synchronous. */
export interface AccountRouter {
  /** Whether the body of an unbound `lease` must be buffered, so that its model can be checked against `models`. */
  requiresModelCheck(lease: Lease): boolean
  /**
   * Returns the account for the next attempt, skipping `triedAccountIds`. It starts at the account that last served
   * `lease`, and passes over a disabled, cooling or saturated one if `lease.fallbackOn` lists that cause. After a failed
   * attempt, a refusal means that no account is left.
   * @param model Null if the body was not read or has no model.
   */
  selectNextAccount(
    lease: Lease,
    model: string | null,
    triedAccountIds: readonly string[],
  ): ConfiguredAccount | AccountRefusal
  /** Returns the current state of `accountId`. Call it after any wait, in the same tick as the dispatch. */
  recheckAccount(lease: Lease, model: string | null, accountId: string): ConfiguredAccount | AccountRefusal
  /** Returns the function that releases the slot, or null if `max_concurrent_requests` is reached. */
  tryAcquireSlot(account: Account): Cancel | null
  /** Queues for a slot. `onAcquired` receives the release function. The returned function leaves the queue. */
  waitForSlot(account: Account, onAcquired: (release: Cancel) => void): Cancel
  /** Call once for every upstream attempt, when its outcome is known. Never call it for the gateway's own limits. */
  recordAttempt(lease: Lease, account: Pick<Account, 'id'>, outcome: AttemptOutcome): void
  /** The account that last served `lease`, or its first. Use it for the row of a request that made no attempt. */
  getCurrentAccount(lease: Lease): Pick<Account, 'id' | 'provider'>
}

/** Whether `lease` may move for `cause`. The caller must also establish that the provider cannot have billed. */
export const shouldFailOver = (lease: Lease, cause: AccountErrorCause | null): cause is FailoverCause =>
  lease.fallbackOn?.includes(cause as FailoverCause) ?? false
