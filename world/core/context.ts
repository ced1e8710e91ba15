import { EventEmitter } from 'node:events'
import { type ChoiceSource, Choices } from './choices.ts'
import type { Exchange } from './exchange.ts'
import { getCurrentProcess, type ProcessScope } from './process-scope.ts'
import { RealIoDetector } from './real-io-detector.ts'
import { Scheduler } from './scheduler.ts'
import type { TraceEvent, TraceIds } from './trace.ts'

/** The cause of a failed run. `escape` and `nondeterminism` are simulator errors, not violated guarantees. */
export interface Violation {
  kind: 'invariant' | 'assertion' | 'uncaught' | 'stuck' | 'escape' | 'nondeterminism'
  /** Identifies the failure: a shrunk run must fail with the same `kind` and `name`. */
  name: string
  message: string
  /** The id of the HTTP request that an invariant was checking when it failed. */
  requestId?: number
}

/** The probability of each background fault, from 0 to 1. */
export interface FaultRates {
  networkDelay: number
  split: number
  reset: number
  diskDelay: number
}

export const NO_FAULTS: FaultRates = { networkDelay: 0, split: 0, reset: 0, diskDelay: 0 }
const DEFAULT_FAULT_RATES: FaultRates = { networkDelay: 0.3, split: 0.1, reset: 0, diskDelay: 0.2 }

interface SimulationEvents {
  /** A server has received the request head. */
  request: [Exchange]
  /** A server has received the last byte of the request. */
  'request-end': [Exchange]
  /** The server has written the last byte of the response. */
  response: [Exchange]
  /** `text` was written to a file, a log or the trace. */
  written: [text: string, location: string]
  /** An agent has started. Its parent, the process `parentId`, started at the elapsed time `parentStartedMs`. */
  launch: [
    {
      argv: readonly string[]
      env: Readonly<Record<string, string | undefined>>
      parentId: number
      parentStartedMs: number
    },
  ]
  log: [host: string, message: string]
  /** `process` is about to change a file or directory. */
  'disk-change': [process: ProcessScope, call: string, path: string]
  lock: [process: ProcessScope, path: string, isHeld: boolean]
  'power-cut': [host: string]
  /** A host's wall clock is about to jump. */
  'clock-jump': []
}

/** State shared by all components of one world. Invariants subscribe to its events. */
export class SimulationContext extends EventEmitter<SimulationEvents> {
  readonly scheduler = new Scheduler()
  readonly realIoDetector: RealIoDetector
  readonly choices: Choices
  readonly trace: TraceEvent[] = []
  readonly faultRates = { ...DEFAULT_FAULT_RATES }
  /** The injected faults and the marks that the scenario reached. */
  readonly coverageMarks = new Set<string>()
  violation: Violation | null = null
  /** Once true, no further events or violations are recorded. */
  isFinished = false
  /** Total virtual time requested through `sleep`. It does not count towards livelock detection. */
  sleptMs = 0
  #checkedRequestId: number | undefined

  constructor(choiceSource: ChoiceSource) {
    super()
    // Every invariant subscribes, which exceeds Node's default warning threshold.
    this.setMaxListeners(0)
    this.choices = new Choices(
      (choiceRequest) => (this.isFinished ? 0 : choiceSource(choiceRequest)),
      choiceSource.resolveValue,
    )
    this.realIoDetector = new RealIoDetector((name, message) => this.failRun({ kind: 'escape', name, message }))
  }

  recordEvent(kind: TraceEvent['kind'], host: string, text: string, to?: string, ids?: TraceIds): void {
    if (this.isFinished) return
    const process = getCurrentProcess()
    const processId = process?.hostName === host ? process.id : undefined
    this.trace.push({ atMs: this.scheduler.elapsedMs, kind, host, to, text, processId, ...ids })
    if (kind === 'fault' || kind === 'crash') this.coverageMarks.add(`${host}: ${text}`)
    this.emit('written', text, `the ${kind === 'log' ? 'log' : 'trace'} of ${host}`)
  }

  /** Emits `event`, and attributes any violation that a listener reports to `exchange`. */
  emitExchange(event: 'request' | 'request-end' | 'response', exchange: Exchange): void {
    this.#checkedRequestId = exchange.id
    this.emit(event, exchange)
    this.#checkedRequestId = undefined
  }

  /** Ends the run with `violation`, unless the run has already finished. */
  failRun(violation: Violation): void {
    if (this.isFinished) return
    this.violation = { ...violation, requestId: this.#checkedRequestId }
    this.isFinished = true
  }

  sleep(delayMs: number): Promise<void> {
    this.sleptMs += delayMs
    return new Promise((resolve) => this.scheduler.setTimeout(delayMs, resolve))
  }
}
