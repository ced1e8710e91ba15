import type { LedgerRow } from '../../../protocol/ledger.ts'
import { type Money, toMoney } from '../../../protocol/money.ts'
import { getKeyCounterId, getScopeId, KEY_SCOPE_ID, type Scope, ScopeSet } from '../../budgets/scope.ts'
import type { CounterLimit, CounterListener, Reservation } from '../../ledger/store.ts'
import { Checkpointer, type CheckpointerOptions } from './checkpointer.ts'
import { Counter, CounterTable } from './counter-table.ts'
import type { JournalState } from './journal-state.ts'

interface OpenRequest {
  row: LedgerRow
  reservedCost: Money
  counters: Counter[]
}

const UNUSED_COUNTER = new Counter('')

/** The file store's counters and reservations. Every method is synchronous, which makes it atomic. */
export class BudgetTotals {
  readonly counters: CounterTable
  readonly checkpointer: Checkpointer
  /** The subset of `scopes` whose counters include the rows from before the scope existed. */
  readonly backfilledScopes: Map<string, Scope>
  scopes: ScopeSet
  onCounterChange: CounterListener = () => {}
  readonly #openRequests = new Map<string, OpenRequest>()

  constructor(state: JournalState, files: Pick<CheckpointerOptions, 'rows' | 'journal'>) {
    this.counters = new CounterTable(state.counters.values())
    this.scopes = new ScopeSet(state.scopes)
    this.backfilledScopes = new Map(this.scopes.byId)
    this.checkpointer = new Checkpointer({
      ...files,
      getBackfilledScopes: () => this.backfilledScopes,
      onSettled: ({ counterId, spent }) => this.onCounterChange(counterId, spent),
    })
  }

  /** Returns the spend of each of `limits` that blocks a request, or null if none does. */
  findBlockingLimits(limits: readonly CounterLimit[]): Map<string, Money> | null {
    let spentByCounterId: Map<string, Money> | null = null
    for (const limit of limits) {
      const counter = this.counters.find(limit.counterId) ?? UNUSED_COUNTER
      if (!limit.isBlocked && !counter.hasReachedLimit(limit) && this.#isBackfilled(limit.counterId)) continue
      spentByCounterId ??= new Map()
      spentByCounterId.set(limit.counterId, counter.spent)
    }
    return spentByCounterId
  }

  addReservation({ lease, row, reservedCost }: Reservation): void {
    const request = { row, reservedCost, counters: [] }
    this.#openRequests.set(row.request_id, request)
    for (const counterId of this.scopes.getCounterIds(row)) this.#attachCounter(request, counterId)
    if (lease.maxCostUsd !== undefined)
      this.#attachCounter(request, getKeyCounterId(lease.keyId)).expiresAtMs = lease.expiresAtMs
  }

  /** Returns the request's reservation, if it had one. */
  releaseReservation(requestId: string): OpenRequest | undefined {
    const request = this.#openRequests.get(requestId)
    if (!request) return
    this.#openRequests.delete(requestId)
    for (const counter of request.counters) {
      counter.reserved -= request.reservedCost
      counter.openRequestCount -= 1
    }
    return request
  }

  notifyCounters(counters: readonly Counter[]): void {
    for (const { counterId, spent } of counters) this.onCounterChange(counterId, spent)
  }

  /** Replaces the reservation of `row`, which has just been appended to the ledger, by its `cost`. */
  settleRow(row: LedgerRow, cost: Money): void {
    const changes = this.checkpointer.getPendingChanges()
    changes.lastRequestId = row.request_id
    changes.finishedRequestIds.push(row.request_id)
    const request = this.releaseReservation(row.request_id)
    const reservedCounters = request?.counters ?? []
    const chargedCounters = cost === 0n ? [] : this.scopes.getCounterIds(row).map((id) => this.counters.getOrCreate(id))
    const keyCounter = reservedCounters.find(({ expiresAtMs }) => expiresAtMs !== undefined)
    if (keyCounter) chargedCounters.push(keyCounter)
    for (const counter of chargedCounters) {
      counter.spent += cost
      changes.changedCounters.add(counter)
    }
    if (reservedCounters.length + chargedCounters.length === 0) return
    const excess = toMoney(request?.row.estimated_cost_usd ?? 0) - cost
    for (const counter of excess > 0n ? reservedCounters : []) {
      counter.unsettled += excess
      changes.unsettledAmounts.push([counter, excess])
    }
    this.notifyCounters(reservedCounters)
    this.notifyCounters(chargedCounters.filter((counter) => !reservedCounters.includes(counter)))
  }

  /** Deletes the counters of the removed scopes, and adds the open requests' reservations to those of the new ones. */
  replaceScopes(scopes: readonly Scope[]): void {
    const addedScopes = new ScopeSet(scopes.filter(({ id }) => !this.scopes.byId.has(id)))
    const removedIds = new Set(this.scopes.byId.keys()).difference(new Set(scopes.map(({ id }) => id)))
    if (addedScopes.byId.size === 0 && removedIds.size === 0) return
    this.scopes = new ScopeSet(scopes)
    const changes = this.checkpointer.getPendingChanges()
    changes.haveScopesChanged = true
    for (const scopeId of removedIds) this.backfilledScopes.delete(scopeId)
    for (const counter of this.counters.listByScope((scopeId) => removedIds.has(scopeId))) this.counters.delete(counter)
    for (const request of this.#openRequests.values()) {
      request.counters = request.counters.filter(({ counterId }) => !removedIds.has(getScopeId(counterId)))
      for (const counterId of addedScopes.getCounterIds(request.row)) this.#attachCounter(request, counterId)
    }
  }

  /** Adds `totals`, which cover all rows that `settleRow` has not charged, to the counters of `scopes`. */
  completeBackfill(scopes: readonly Scope[], totals: ReadonlyMap<string, Money>): void {
    const scopeIds = new Set(scopes.map(({ id }) => id))
    for (const scope of scopes) this.backfilledScopes.set(scope.id, scope)
    for (const [counterId, cost] of totals)
      if (scopeIds.has(getScopeId(counterId))) this.counters.getOrCreate(counterId).spent += cost
    const changes = this.checkpointer.getPendingChanges()
    changes.haveScopesChanged = true
    for (const counter of this.counters.listByScope((scopeId) => scopeIds.has(scopeId)))
      changes.changedCounters.add(counter)
  }

  deleteObsoleteCounters(nowMs: number): void {
    for (const counter of this.counters.listObsolete(nowMs)) {
      const changes = this.checkpointer.getPendingChanges()
      this.counters.delete(counter)
      changes.changedCounters.delete(counter)
      changes.deletedCounterIds.push(counter.counterId)
    }
  }

  #isBackfilled(counterId: string): boolean {
    if (this.backfilledScopes.size === this.scopes.byId.size) return true
    const scopeId = getScopeId(counterId)
    return scopeId === KEY_SCOPE_ID || this.backfilledScopes.has(scopeId)
  }

  #attachCounter(request: OpenRequest, counterId: string): Counter {
    const counter = this.counters.getOrCreate(counterId)
    counter.reserved += request.reservedCost
    counter.openRequestCount += 1
    request.counters.push(counter)
    return counter
  }
}
