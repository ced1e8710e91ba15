import type { Log } from '../../ports.ts'
import type { LedgerRow } from '../../protocol/ledger.ts'
import type { Money } from '../../protocol/money.ts'
import type { Scope } from '../budgets/scope.ts'
import type { Lease } from '../keys/store.ts'
import type { StoredRow } from './stored-row.ts'

export interface RequestStart {
  lease: Lease
  /** The row to record if the gateway crashes first. Its `estimated_cost_usd` must not exceed `reservedCost`. */
  row: LedgerRow
  /** An upper bound of the request's cost. */
  reservedCost: Money
  /** True for a request that is never billed, which only a limit of 0 or a rate can stop. */
  isFree: boolean
}

export type Admission =
  /** After `hasWaited`, the caller must check the key and the account again. */
  | { kind: 'admitted'; hasWaited: boolean }
  /** `message` names the budget and its reset time. If `isAccountSpecific`, another account may be admitted. */
  | { kind: 'exhausted'; message: string; isAccountSpecific: boolean }
  | { kind: 'timed-out' }
  | { kind: 'unavailable' }

/** The ledger as the data plane uses it. No method throws, and `done` may be called synchronously. */
export interface Ledger {
  /** Returns false from a failed write until the store recovers. The store retries automatically. */
  isWritable(): boolean
  /** Whether any limit could match a request of `lease`. */
  hasLimits(lease: Lease): boolean
  /**
   * Waits until every matching limit admits the request, then writes its start record and reserves its cost.
   * @param deadlineMs The monotonic time at which the wait ends.
   */
  beginRequest(start: RequestStart, deadlineMs: number, done: (admission: Admission) => void): void
  /** Releases the reservation of an unbilled attempt, and admits the request on the account of `start.row`. */
  moveReservation(start: RequestStart, deadlineMs: number, done: (admission: Admission) => void): void
  /**
   * Records `row`, whether or not the request began, and releases its reservation. Idempotent. It cancels a pending
   * admission, whose callback is never called. `isRecorded` means that `row` would survive a process crash; otherwise
   * `row` stays in memory and is written exactly once on recovery.
   */
  finishRequest(row: LedgerRow, done: (isRecorded: boolean) => void): void
}

export interface CounterLimit {
  counterId: string
  /** The request is blocked unless spent plus reserved is below this. */
  maxCost: Money | null
  maxOpenRequests: number | null
  /** Set if a rate or an earlier waiter already blocks the request. The store then only reports the spend. */
  isBlocked: boolean
}

export interface Reservation extends RequestStart {
  limits: readonly CounterLimit[]
  /** How long the request has waited. Replicas use it to admit the longest wait first. */
  waitedMs: number
}

export type ReservationResult =
  | { kind: 'reserved' }
  /** `spentByCounterId` has an entry for each limit that blocks the request. */
  | { kind: 'blocked'; spentByCounterId: ReadonlyMap<string, Money> }
  /** The start record may exist, so the request must still be finished. */
  | { kind: 'unavailable' }

export interface CounterState {
  counterId: string
  spent: Money
  reserved: Money
}

/** Selects the counters whose id starts with `prefix` and whose spend is at least `minSpent`. */
export interface CounterQuery {
  prefix: string
  minSpent: Money
}

/** Returns the sum of a stored row's exact and estimated cost. */
export type CostGetter = (row: StoredRow) => Money

export type CounterListener = (counterId: string, spent: Money) => void

/** `unavailable` means that another replica is delivering the alert, or that its counter no longer exists. */
export type AlertClaim = 'claimed' | 'delivered' | 'unavailable'

/** The durable budget totals. A promise rejects with `StoreUnavailable`. */
export interface BudgetStore {
  /**
   * Replaces the counted scopes with those of the operator state at `revision`. A new scope is backfilled from the
   * ledger, and its limits block every request until then.
   */
  setScopes(revision: number, scopes: readonly Scope[]): void
  /** Resolves when the latest scopes are backfilled and durable. It stays pending during an outage. */
  waitForBackfill(): Promise<void>
  isBackfilled(scopeId: string): boolean
  /** `listener` is called after this process charges a counter or releases one of its reservations. */
  setCounterListener(listener: CounterListener): void
  /** A counter that does not exist has no entry. */
  readSpent(counterIds: readonly string[]): Promise<ReadonlyMap<string, Money>>
  /** Returns up to `limit` counters for each query, highest spend first. */
  listCounters(queries: readonly CounterQuery[], limit: number): Promise<CounterState[][]>
  claimAlert(counterId: string, alertName: string): Promise<AlertClaim>
  markAlertDelivered(counterId: string, alertName: string): Promise<void>
  /** Frees the counters of old periods and expired keys. Correctness does not depend on when it is called. */
  deleteObsoleteCounters(): Promise<void>
}

/**
 * The write path of the ledger. A store records an `interrupted` row for each start record whose gateway has died, and
 * charges each row to its counters exactly once.
 */
export interface LedgerStore extends Pick<Ledger, 'isWritable' | 'finishRequest'> {
  readonly budgets: BudgetStore
  /**
   * Atomically checks every limit and writes the start record. An earlier reservation of the same request is released
   * even if the new one is blocked. The request must not be finished before `done` is called.
   */
  reserveRequest(reservation: Reservation, done: (result: ReservationResult) => void): void
  /** Closes the ledger file and opens the file that is now at its path. */
  reopen(): Promise<void>
  /** Writes and syncs the pending rows. */
  close(): Promise<void>
}

/** Returns the start record of a request whose attempts were all unbilled, and that holds no reservation. */
export const toUnbilledRow = (row: LedgerRow): LedgerRow => ({
  ...row,
  cost_usd: 0,
  estimated_cost_usd: null,
  cost_unknown: false,
})

const MAX_PENDING_REFUSALS = 10_000

/**
 * Returns a predicate that selects the `refused` rows beyond `MAX_PENDING_REFUSALS` in one outage. They have no cost, so
 * they are dropped; all other rows are kept.
 */
export function createRefusalLimiter(isWritable: () => boolean): (row: LedgerRow) => boolean {
  let refusalCount = 0
  return ({ status }) => {
    if (isWritable()) refusalCount = 0
    else if (status === 'refused') return ++refusalCount > MAX_PENDING_REFUSALS
    return false
  }
}

/** Logs the JSON `rows` that could not be stored before shutdown, so that their spend is recorded somewhere. */
export function logUnconfirmedRows(log: Log, rows: readonly string[]): void {
  for (const row of rows) log.error({ row }, 'this row may not be in the ledger')
}
