import { basename } from 'node:path/posix'
import { createOccurrenceCounter } from '../core/choices.ts'
import type { ProcessHost } from '../core/process.ts'
import type { UnsyncedDataLoss } from './file-node.ts'
import { type DiskOperation, describeOperation, isMutatingOperation, needsSpace } from './operation.ts'

/** The host that a crash fault terminates. */
interface CrashableHost extends ProcessHost {
  readonly disk: { hasUnsyncedChanges(): boolean }
  kill(detail: string): void
  powerCut(loss: UnsyncedDataLoss, detail: string): void
}

export type CrashKind = 'kill' | 'power-cut' | 'torn-power-cut'
export type DiskError = 'EIO' | 'ENOSPC'
export type OperationMatcher = (operation: DiskOperation) => boolean

/** A handle to a registered fault. */
export interface FaultHandle {
  /** The operation at which the fault was last injected, or null if it has not been injected. */
  injectedAt: string | null
  stop(): void
}

interface FaultOptions<Kind> {
  kinds?: readonly Kind[]
  /** Restricts the fault to matching operations. */
  match?: OperationMatcher
  /**
   * If set, the seed injects the fault at each operation with this probability, repeatedly. If omitted, a sweep
   * enumerates the operations and injects the fault once per run.
   */
  probability?: number
}

type FaultInjector = (operation: DiskOperation, occurrence: number) => DiskError | undefined

const CRASH_KINDS: readonly CrashKind[] = ['kill', 'power-cut', 'torn-power-cut']
const DISK_ERRORS: readonly DiskError[] = ['EIO', 'ENOSPC']
// Applies to seeded runs outside the enumeration. A transaction has about 10 crash points.
const SAMPLED_FAULT_PROBABILITY = 1 / 10
const matchAnyOperation: OperationMatcher = () => true

/** Fault injection for one host's disk. */
export class DiskFaults {
  readonly #host: CrashableHost
  readonly #injectors = new Set<FaultInjector>()
  readonly #countOccurrence = createOccurrenceCounter()
  readonly #holds = new Set<{ match: OperationMatcher; resumeCallbacks: Array<() => void>; onArrival: () => void }>()

  constructor(host: CrashableHost) {
    this.#host = host
  }

  /**
   * Crashes the host just before a mutating operation. Equivalent cases are skipped: a crash before a read equals a
   * crash before the next mutation, and a power cut with no unsynced data equals a kill.
   */
  crashAnywhere({
    kinds = CRASH_KINDS,
    match = matchAnyOperation,
    probability,
  }: FaultOptions<CrashKind> = {}): FaultHandle {
    const getPossibleKinds = (operation: DiskOperation) => {
      if (!isMutatingOperation(operation) || !match(operation)) return []
      return this.#host.disk.hasUnsyncedChanges() ? kinds : kinds.slice(0, 1)
    }
    return this.#addChosenFault(
      'crash',
      probability,
      getPossibleKinds,
      (kind, operation) => void this.#crashHost(kind, operation),
    )
  }

  /** Fails an operation with EIO, or one that needs space with ENOSPC. */
  failAnywhere({
    kinds = DISK_ERRORS,
    match = matchAnyOperation,
    probability,
  }: FaultOptions<DiskError> = {}): FaultHandle {
    const getPossibleKinds = (operation: DiskOperation) =>
      match(operation) ? kinds.filter((kind) => kind === 'EIO' || needsSpace(operation)) : []
    return this.#addChosenFault('error', probability, getPossibleKinds, (kind) => kind)
  }

  /** Crashes the host just before the next matching operation. */
  crashAt(match: OperationMatcher, kind: CrashKind = 'kill'): FaultHandle {
    return this.#addInjector(true, (operation) =>
      match(operation) ? () => void this.#crashHost(kind, operation) : undefined,
    )
  }

  /** Fails every operation that `match` accepts with `code`, until the handle is stopped. */
  fail(match: OperationMatcher, code: DiskError = 'EIO'): FaultHandle {
    return this.#addInjector(false, (operation) => (match(operation) ? () => code : undefined))
  }

  /** Simulates a full disk until the handle is stopped. */
  fill(match: OperationMatcher = matchAnyOperation): FaultHandle {
    const allocatesSpace: OperationMatcher = ({ call }) => call === 'write' || call === 'create' || call === 'mkdir'
    return this.fail((operation) => allocatesSpace(operation) && match(operation), 'ENOSPC')
  }

  /** Blocks matching operations until `release`. `arrived` resolves when the first one is blocked. */
  hold(match: OperationMatcher = matchAnyOperation): { arrived: Promise<void>; release(): void } {
    const hold = { match, resumeCallbacks: [] as Array<() => void>, onArrival() {} }
    this.#holds.add(hold)
    return {
      arrived: new Promise((resolve) => {
        hold.onArrival = resolve
      }),
      release: () => {
        if (this.#holds.delete(hold)) for (const resume of hold.resumeCallbacks) resume()
      },
    }
  }

  clearFaults(): void {
    const resumeCallbacks = [...this.#holds].flatMap((hold) => hold.resumeCallbacks)
    this.#injectors.clear()
    this.#holds.clear()
    for (const resume of resumeCallbacks) resume()
  }

  /** Returns true if a hold blocks `operation`. `resume` is then called when the hold is released. */
  shouldDelay(operation: DiskOperation, resume: () => void): boolean {
    const hold = this.#holds.size > 0 && this.#holds.values().find(({ match }) => match(operation))
    if (!hold) return false
    this.#host.context.recordEvent('fault', this.#host.name, `${describeOperation(operation)} is held`)
    hold.resumeCallbacks.push(resume)
    hold.onArrival()
    return true
  }

  /** Returns the error injected into `operation`, if any. It may also crash the host before it returns. */
  injectFault(operation: DiskOperation, isProcessAlive: () => boolean): DiskError | undefined {
    if (this.#injectors.size === 0) return undefined
    const occurrence = this.#countOccurrence(describeOperation(operation))
    for (const selectAndRecordFault of this.#injectors) {
      const code = selectAndRecordFault(operation, occurrence)
      if (code) this.#host.context.recordEvent('fault', this.#host.name, `${code} at ${describeOperation(operation)}`)
      if (code || !isProcessAlive()) return code
    }
    return undefined
  }

  #crashHost(kind: CrashKind, operation: DiskOperation): void {
    const detail = `before ${describeOperation(operation)}`
    if (kind === 'kill') this.#host.kill(detail)
    else this.#host.powerCut(kind === 'power-cut' ? 'all' : 'some', detail)
  }

  #addChosenFault<Kind extends string>(
    name: string,
    probability: number | undefined,
    getPossibleKinds: (operation: DiskOperation) => readonly Kind[],
    applyFault: (kind: Kind, operation: DiskOperation) => DiskError | undefined,
  ): FaultHandle {
    if (probability === 0) return { injectedAt: null, stop() {} }
    const enumerated = probability === undefined
    return this.#addInjector(enumerated, (operation, occurrence) => {
      const kinds = getPossibleKinds(operation)
      if (kinds.length === 0) return undefined
      const location = `${describeOperation(operation)} on ${this.#host.name}`
      const choice = this.#host.context.choices.chooseValue({
        label: `${name} at ${location}`,
        count: kinds.length + 1,
        probability: probability ?? SAMPLED_FAULT_PROBABILITY,
        enumerated,
        fault: {
          kinds,
          event: {
            host: this.#host.name,
            operation: operation.call,
            path: basename(operation.path) || '/',
            occurrence,
          },
        },
        describeValue: (value) => (value === 0 ? '' : `${kinds[value - 1]} at ${location}`),
      })
      const kind = kinds[choice - 1]
      return kind && (() => applyFault(kind, operation))
    })
  }

  #addInjector(
    once: boolean,
    selectFault: (operation: DiskOperation, occurrence: number) => (() => DiskError | undefined) | undefined,
  ): FaultHandle {
    const handle: FaultHandle = { injectedAt: null, stop: () => void this.#injectors.delete(selectAndRecordFault) }
    const selectAndRecordFault: FaultInjector = (operation, occurrence) => {
      const inject = selectFault(operation, occurrence)
      if (!inject) return undefined
      handle.injectedAt = describeOperation(operation)
      if (once) handle.stop()
      return inject()
    }
    this.#injectors.add(selectAndRecordFault)
    return handle
  }
}
