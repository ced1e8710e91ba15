import type { Money } from '../../../protocol/money.ts'
import { RETAINED_PERIOD_COUNT, RETENTION_GRACE_MS } from '../../budgets/retention.ts'
import { KEY_SCOPE_ID, parseCounterId } from '../../budgets/scope.ts'
import type { CounterLimit, CounterQuery, CounterState } from '../../ledger/store.ts'
import type { StoredCounter } from './journal-state.ts'

export class Counter implements CounterState {
  readonly counterId: string
  spent: Money = 0n
  reserved: Money = 0n
  /** What a crash could still add to `spent`: the excess of start records' estimates over their unsynced rows. */
  unsettled: Money = 0n
  openRequestCount = 0
  /** The lease's expiry, on the counter of a `max_cost_usd`. */
  expiresAtMs: number | undefined
  deliveredAlerts: string[] | undefined

  constructor(counterId: string) {
    this.counterId = counterId
  }

  hasReachedLimit({ maxCost, maxOpenRequests }: CounterLimit): boolean {
    return (
      (maxCost !== null && this.spent + this.reserved + this.unsettled >= maxCost) ||
      (maxOpenRequests !== null && this.openRequestCount >= maxOpenRequests)
    )
  }

  toStoredCounter(): StoredCounter {
    return {
      id: this.counterId,
      spent: String(this.spent),
      expiresAtMs: this.expiresAtMs,
      alerts: this.deliveredAlerts,
    }
  }
}

/** Returns `counterId` without its key, which is the prefix that a `CounterQuery` names. */
const getPrefix = (counterId: string): string =>
  counterId.slice(0, counterId.indexOf('|', counterId.indexOf('|') + 1) + 1)

const compareBySpendDescending = (left: Counter, right: Counter): number =>
  (left.spent === right.spent ? left.counterId < right.counterId : left.spent > right.spent) ? -1 : 1

/** The live budget totals of the file store. */
export class CounterTable {
  readonly #counters = new Map<string, Counter>()
  readonly #countersByPrefix = new Map<string, Set<Counter>>()

  constructor(storedCounters: Iterable<StoredCounter>) {
    for (const { id, spent, expiresAtMs, alerts } of storedCounters)
      Object.assign(this.getOrCreate(id), { spent: BigInt(spent), expiresAtMs, deliveredAlerts: alerts })
  }

  find(counterId: string): Counter | undefined {
    return this.#counters.get(counterId)
  }

  getOrCreate(counterId: string): Counter {
    let counter = this.#counters.get(counterId)
    if (counter) return counter
    counter = new Counter(counterId)
    this.#counters.set(counterId, counter)
    this.#countersByPrefix.getOrInsertComputed(getPrefix(counterId), () => new Set()).add(counter)
    return counter
  }

  /** Keeps at most twice `limit` candidates, because sorting 100,000 counters would stall the streams. */
  listMatching({ prefix, minSpent }: CounterQuery, limit: number): Counter[] {
    let candidates: Counter[] = []
    let cutoff: Counter | undefined
    for (const counter of this.#countersByPrefix.get(prefix) ?? []) {
      if (counter.spent < minSpent || (cutoff && compareBySpendDescending(counter, cutoff) > 0)) continue
      if (candidates.push(counter) < 2 * limit) continue
      candidates = candidates.sort(compareBySpendDescending).slice(0, limit)
      cutoff = candidates.at(-1)
    }
    return candidates.sort(compareBySpendDescending).slice(0, limit)
  }

  /** Returns the counters of the scopes that `isSelected` accepts. */
  listByScope(isSelected: (scopeId: string) => boolean): Counter[] {
    return [...this.#countersByPrefix].flatMap(([prefix, counters]) =>
      isSelected(parseCounterId(prefix).scopeId) ? [...counters] : [],
    )
  }

  /** Returns the idle counters of expired keys and of old periods. */
  listObsolete(nowMs: number): Counter[] {
    const cutoffMs = nowMs - RETENTION_GRACE_MS
    const prefixesByScope = Map.groupBy(this.#countersByPrefix.keys(), (prefix) => parseCounterId(prefix).scopeId)
    const oldCounters = [...prefixesByScope.values()]
      .flatMap((prefixes) =>
        prefixes
          .filter((prefix) => Date.parse(parseCounterId(prefix).periodStart) < cutoffMs)
          .sort()
          .slice(0, -RETAINED_PERIOD_COUNT),
      )
      .flatMap((prefix) => [...(this.#countersByPrefix.get(prefix) ?? [])])
    const expiredCounters = this.listByScope((scopeId) => scopeId === KEY_SCOPE_ID).filter(
      ({ expiresAtMs = 0 }) => expiresAtMs < cutoffMs,
    )
    return [...oldCounters, ...expiredCounters].filter(({ openRequestCount }) => openRequestCount === 0)
  }

  delete(counter: Counter): void {
    const prefix = getPrefix(counter.counterId)
    const siblings = this.#countersByPrefix.get(prefix)
    this.#counters.delete(counter.counterId)
    if (siblings?.delete(counter) && siblings.size === 0) this.#countersByPrefix.delete(prefix)
  }
}
