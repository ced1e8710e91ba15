import { formatIsoTime } from '../../io/time.ts'
import type { Money } from '../../protocol/money.ts'
import { type Scope, type ScopedRow, ScopeSet } from './scope.ts'

/** A period that ended this recently is counted too, because another replica's clock may still be in it. */
const MAX_CLOCK_SKEW_MS = 86_400_000

/** Sums the ledger rows that were recorded before `scopes` existed. */
export class BackfillTotals {
  /** By counter id. */
  readonly totals = new Map<string, Money>()
  /** No row before this timestamp is counted. It is empty if a scope has the period `total`. */
  readonly since: string
  readonly #scopes: ScopeSet
  readonly #cutoff: string

  constructor(scopes: readonly Scope[], nowMs: number) {
    this.#scopes = new ScopeSet(scopes)
    this.#cutoff = formatIsoTime(nowMs - MAX_CLOCK_SKEW_MS)
    this.since = scopes.map((scope) => this.#scopes.getPeriod(scope, this.#cutoff).start).sort()[0] ?? ''
  }

  addRow(row: ScopedRow, cost: Money): void {
    if (cost === 0n || row.timestamp < this.since) return
    for (const { counterId, period } of this.#scopes.matchRow(row))
      if (period.end > this.#cutoff) this.totals.set(counterId, (this.totals.get(counterId) ?? 0n) + cost)
  }
}
