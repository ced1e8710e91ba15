import type { LedgerRow } from '../../../protocol/ledger.ts'
import { getScopeId, KEY_SCOPE_ID, type Scope } from '../../budgets/scope.ts'

export interface StoredCounter {
  id: string
  /** `Money` in decimal. */
  spent: string
  expiresAtMs?: number | undefined
  alerts?: string[] | undefined
}

/** The effect of ledger rows that are synced. Every value is absolute, so applying a checkpoint is idempotent. */
export interface Checkpoint {
  /** If present, the start records of all other requests are obsolete. */
  open?: string[]
  finished?: string[]
  /** If present, the complete list of backfilled scopes. */
  scopes?: Scope[] | undefined
  counters?: StoredCounter[]
  deletedCounters?: string[]
  /** The newest ledger row that the counters include. Null at shutdown, when they include every row. */
  lastRequestId?: string | null | undefined
}

export type JournalRecord = { start: LedgerRow } | { checkpoint: Checkpoint }

const COUNTERS_PER_LINE = 1000

/** What replaying the request journal yields. It lags the live state by the rows that are not yet synced. */
export class JournalState {
  /** By request id. */
  readonly starts = new Map<string, LedgerRow>()
  readonly counters = new Map<string, StoredCounter>()
  scopes: Scope[] = []
  /** Empty if every row of the ledger file is uncounted. Null if only a row that has a start record is. */
  lastRequestId: string | null = null

  applyRecord(record: JournalRecord): void {
    if ('start' in record) this.starts.set(record.start.request_id, record.start)
    else this.#applyCheckpoint(record.checkpoint)
  }

  /** Yields records that rebuild this state on top of any earlier one. The state may change during the iteration. */
  *iterateSnapshot(): Generator<JournalRecord> {
    for (const start of this.starts.values()) yield { start }
    yield { checkpoint: { open: [...this.starts.keys()], scopes: this.scopes, lastRequestId: this.lastRequestId } }
    const remainingCounters = this.counters.values()
    for (;;) {
      const counters = remainingCounters.take(COUNTERS_PER_LINE).toArray()
      if (counters.length === 0) return
      yield { checkpoint: { counters } }
    }
  }

  #applyCheckpoint({
    open,
    finished = [],
    scopes,
    counters = [],
    deletedCounters = [],
    lastRequestId,
  }: Checkpoint): void {
    if (open)
      for (const requestId of new Set(this.starts.keys()).difference(new Set(open))) this.starts.delete(requestId)
    for (const requestId of finished) this.starts.delete(requestId)
    if (scopes) this.#replaceScopes(scopes)
    for (const counterId of deletedCounters) this.counters.delete(counterId)
    for (const counter of counters) this.counters.set(counter.id, counter)
    if (lastRequestId !== undefined) this.lastRequestId = lastRequestId
  }

  #replaceScopes(scopes: Scope[]): void {
    const scopeIds = new Set([KEY_SCOPE_ID, ...scopes.map(({ id }) => id)])
    for (const counterId of this.counters.keys())
      if (!scopeIds.has(getScopeId(counterId))) this.counters.delete(counterId)
    this.scopes = scopes
  }
}
