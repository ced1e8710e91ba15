import type { LineAppender } from '../../../io/line-appender.ts'
import type { Money } from '../../../protocol/money.ts'
import { getScopeId, KEY_SCOPE_ID, type Scope } from '../../budgets/scope.ts'
import type { Counter } from './counter-table.ts'
import type { Journal } from './journal.ts'

/** Changes to the live state since the last checkpoint began. */
class PendingChanges {
  readonly finishedRequestIds: string[] = []
  readonly changedCounters = new Set<Counter>()
  readonly deletedCounterIds: string[] = []
  /** Amounts to subtract from `Counter.unsettled` once the rows are synced. */
  readonly unsettledAmounts: Array<[Counter, Money]> = []
  readonly written = Promise.withResolvers<void>()
  haveScopesChanged = false
  lastRequestId: string | null | undefined
}

export interface CheckpointerOptions {
  rows: LineAppender
  journal: Journal
  getBackfilledScopes(): ReadonlyMap<string, Scope>
  /** Called when `counter.unsettled` has decreased. */
  onSettled(counter: Counter): void
}

/**
 * Writes checkpoints to the journal, each only after the ledger rows that it covers are synced. A power cut therefore
 * never leaves a finished request with neither its row nor its start record.
 */
export class Checkpointer {
  readonly #options: CheckpointerOptions
  #pending: PendingChanges | null = null
  #writer: Promise<void> | null = null

  constructor(options: CheckpointerOptions) {
    this.#options = options
  }

  /** Returns the changes of the next checkpoint, for the caller to add to before it yields, and schedules it. */
  getPendingChanges(): PendingChanges {
    this.#pending ??= new PendingChanges()
    this.#writer ??= Promise.resolve().then(() => this.#writeCheckpoints())
    return this.#pending
  }

  /** Resolves when every change so far is durable, or the store has closed. */
  async waitUntilDurable(): Promise<void> {
    await this.getPendingChanges().written.promise
    await this.#options.journal.waitUntilSynced()
  }

  async waitUntilIdle(): Promise<void> {
    await this.#writer
  }

  async #writeCheckpoints(): Promise<void> {
    const { rows, journal, getBackfilledScopes, onSettled } = this.#options
    for (let changes = this.#pending; changes; changes = this.#pending) {
      this.#pending = null
      const scopes = getBackfilledScopes()
      const isStored = (scopeId: string) => scopeId === KEY_SCOPE_ID || scopes.has(scopeId)
      const checkpoint = {
        finished: changes.finishedRequestIds,
        scopes: changes.haveScopesChanged ? [...scopes.values()] : undefined,
        counters: [...changes.changedCounters]
          .filter(({ counterId }) => isStored(getScopeId(counterId)))
          .map((counter) => counter.toStoredCounter()),
        deletedCounters: changes.deletedCounterIds,
        lastRequestId: changes.lastRequestId,
      }
      if (await rows.waitUntilSynced()) journal.append({ checkpoint })
      for (const [counter, amount] of changes.unsettledAmounts) {
        counter.unsettled -= amount
        onSettled(counter)
      }
      changes.written.resolve()
    }
    this.#writer = null
  }
}
