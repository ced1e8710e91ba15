import { createOccurrenceCounter } from '../core/choices.ts'
import type { SimulationContext } from '../core/context.ts'
import type { FaultHandle } from '../disk/faults.ts'

export interface DatabaseStatement {
  /** The host of the client. */
  from: string
  /** The name that the gateway gives the statement, or the first words of `text` if it has none. */
  name: string
  text: string
}

export type StatementMatcher = (statement: DatabaseStatement) => boolean

/**
 * `reset` drops the connection and `kill` kills the client's process, `before` the statement runs or `after` it has
 * committed. `error` rejects the statement, as `statement_timeout` does.
 */
export type StatementFault = 'reset-before' | 'reset-after' | 'error' | 'kill-before' | 'kill-after'

interface FaultOptions {
  kinds?: readonly StatementFault[]
  /** Restricts the fault to matching statements. */
  match?: StatementMatcher
  /**
   * If set, the seed injects the fault at each statement with this probability, repeatedly. If omitted, a sweep
   * enumerates the statements and injects the fault once per run.
   */
  probability?: number
}

type FaultSelector = (statement: DatabaseStatement, occurrence: number) => StatementFault | undefined

// Applies to seeded runs outside the enumeration.
const SAMPLED_FAULT_PROBABILITY = 1 / 5
const matchAnyStatement: StatementMatcher = () => true

/** Fault injection for the statements that the database receives. */
export class DatabaseFaults {
  readonly #context: SimulationContext
  readonly #injectors = new Set<FaultSelector>()
  readonly #countOccurrence = createOccurrenceCounter()
  readonly #holds = new Set<{ match: StatementMatcher; onArrival(): void; released: Promise<void>; release(): void }>()

  constructor(context: SimulationContext) {
    this.#context = context
  }

  /** Resets the connection before or after a statement. */
  failAnywhere(options: FaultOptions = {}): FaultHandle {
    return this.#addChosenFault('error', { kinds: ['reset-before', 'reset-after'], ...options })
  }

  /** Kills the client's process before or after a statement. */
  crashAnywhere(options: FaultOptions = {}): FaultHandle {
    return this.#addChosenFault('crash', { kinds: ['kill-before', 'kill-after'], ...options })
  }

  /** Injects `kind` at the next matching statement. */
  injectAt(match: StatementMatcher, kind: StatementFault): FaultHandle {
    return this.#addInjector(true, (statement) => (match(statement) ? kind : undefined))
  }

  /** Injects `kind` at every matching statement, until the handle is stopped. */
  fail(match = matchAnyStatement, kind: StatementFault = 'error'): FaultHandle {
    return this.#addInjector(false, (statement) => (match(statement) ? kind : undefined))
  }

  /**
   * Delays matching statements until `release`. They then commit, even if their client has timed out or died.
   * `arrived` resolves when the first one is delayed.
   */
  hold(match = matchAnyStatement): { arrived: Promise<void>; release(): void } {
    const [arrival, resumption] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()]
    const releaseHold = () => resumption.resolve(void this.#holds.delete(hold))
    const hold = { match, onArrival: arrival.resolve, released: resumption.promise, release: releaseHold }
    this.#holds.add(hold)
    return { arrived: arrival.promise, release: releaseHold }
  }

  clearFaults(): void {
    this.#injectors.clear()
    for (const hold of this.#holds) hold.release()
  }

  /** Returns a promise for the release of the hold that matches `statement`, if there is one. */
  findHold(statement: DatabaseStatement): Promise<void> | undefined {
    const hold = this.#holds.values().find(({ match }) => match(statement))
    hold?.onArrival()
    return hold?.released
  }

  selectFault(statement: DatabaseStatement): StatementFault | undefined {
    if (this.#injectors.size === 0) return undefined
    const occurrence = this.#countOccurrence(`${statement.from} ${statement.name}`)
    return this.#injectors
      .values()
      .map((selectAndRecordFault) => selectAndRecordFault(statement, occurrence))
      .find(Boolean)
  }

  #addChosenFault(name: string, { kinds = [], match = matchAnyStatement, probability }: FaultOptions): FaultHandle {
    const enumerated = probability === undefined
    return this.#addInjector(enumerated, (statement, occurrence) => {
      if (!match(statement)) return undefined
      const location = `${statement.name} from ${statement.from}`
      const choice = this.#context.choices.chooseValue({
        label: `${name} at ${location}`,
        count: kinds.length + 1,
        probability: probability ?? SAMPLED_FAULT_PROBABILITY,
        enumerated,
        fault: { kinds, event: { host: statement.from, operation: 'statement', path: statement.name, occurrence } },
        describeValue: (value) => (value === 0 ? '' : `${kinds[value - 1]} at ${location}`),
      })
      return kinds[choice - 1]
    })
  }

  #addInjector(once: boolean, selectFault: FaultSelector): FaultHandle {
    const handle: FaultHandle = { injectedAt: null, stop: () => void this.#injectors.delete(selectAndRecordFault) }
    const selectAndRecordFault: FaultSelector = (statement, occurrence) => {
      const fault = selectFault(statement, occurrence)
      if (fault) handle.injectedAt = statement.name
      if (fault && once) handle.stop()
      return fault
    }
    this.#injectors.add(selectAndRecordFault)
    return handle
  }
}
