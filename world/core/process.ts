import type { Cancel, Clock, Entropy, Log, LogFields, Ports } from '../../src/ports.ts'
import type { SimulationContext } from './context.ts'
import { type ProcessScope, runInProcess } from './process-scope.ts'
import { createSeededRandom } from './random.ts'

/** The number of log fields copied into the trace, enough to distinguish lines. `host.logs` has all fields. */
const TRACED_LOG_FIELD_COUNT = 2

/** The part of a host that its processes, disk and sockets depend on. */
export interface ProcessHost {
  readonly name: string
  readonly context: SimulationContext
  readonly logs: Array<{ level: keyof Log; fields: LogFields; message: string }>
  /** Returns the host's wall clock time. */
  nowMs(): number
}

export interface ProcessOptions {
  id: number
  entropySeed: number
  createIoPorts(process: Process): Pick<Ports, 'disk' | 'locks' | 'network' | 'launcher'>
}

export type ExitCause = 'exit' | 'kill' | 'power-cut'

/**
 * The rejection that a scenario receives when it awaits a terminated process. Code in that process never observes it.
 */
export class ProcessCrashedError extends Error {
  override name = 'ProcessCrashedError'
}

/** Resolves to the result of `promise`, or to null if it rejects with `ProcessCrashedError`. */
export const catchCrash = <Result>(promise: Promise<Result>): Promise<Result | null> =>
  promise.catch((error: unknown) => {
    if (error instanceof ProcessCrashedError) return null
    throw error
  })

/**
 * A simulated process. Termination throws no exception, so no `catch` or `finally` block runs: pending port calls never
 * settle and timers never fire.
 */
export class Process implements ProcessScope {
  /** Numbers the processes of a host from 1. */
  readonly id: number
  readonly host: ProcessHost
  readonly hostName: string
  readonly getRandomNumber: () => number
  readonly ports: Ports
  isAlive = true
  readonly #exitListeners = new Set<(exitCause: ExitCause) => void>()

  constructor(host: ProcessHost, { id, entropySeed, createIoPorts }: ProcessOptions) {
    this.id = id
    this.host = host
    this.hostName = host.name
    // A separate stream, so that a library's call to `Math.random` does not change the ids drawn from `entropy`.
    this.getRandomNumber = createSeededRandom(-entropySeed - 1)
    this.ports = {
      ...createIoPorts(this),
      clock: this.#createClock(),
      entropy: createSeededEntropy(entropySeed),
      log: this.#createLog(),
    }
  }

  nowMs(): number {
    return this.host.nowMs()
  }

  /** Runs `action` as code of this process: it and its continuations get the process's timers, `Date` and `Math.random`. */
  runInScope<Result>(action: () => Result): Result {
    return runInProcess(this, action)
  }

  /** Settles like `promise`, or rejects with `ProcessCrashedError` if the process exits first. */
  rejectOnExit<Result>(promise: Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      const rejectAsCrashed = () =>
        reject(new ProcessCrashedError(`a process on host ${this.host.name} was terminated`))
      if (!this.isAlive) rejectAsCrashed()
      promise.then(resolve, reject).finally(this.onExit(rejectAsCrashed))
    })
  }

  onExit(listener: (exitCause: ExitCause) => void): Cancel {
    this.#exitListeners.add(listener)
    return () => void this.#exitListeners.delete(listener)
  }

  kill(): void {
    if (this.isAlive)
      this.host.context.recordEvent('crash', this.host.name, 'killed', undefined, { processId: this.id })
    this.terminate('kill')
  }

  terminate(exitCause: ExitCause): void {
    if (!this.isAlive) return
    this.isAlive = false
    for (const listener of this.#exitListeners) listener(exitCause)
  }

  #createClock(): Clock {
    const { scheduler } = this.host.context
    const scheduleCallback = (delayMs: number, callback: () => void) =>
      scheduler.setTimeout(delayMs, () => this.isAlive && this.runInScope(callback))
    return {
      nowMs: () => this.nowMs(),
      monotonicMs: () => scheduler.elapsedMs,
      setTimeout: scheduleCallback,
      setImmediate: (callback) => void scheduleCallback(0, callback),
    }
  }

  #createLog(): Log {
    const createLogMethod = (level: keyof Log) => (fields: LogFields, message: string) => {
      if (!this.isAlive) return
      this.host.logs.push({ level, fields, message })
      const pairs = Object.entries(fields).flatMap(([name, value]) => (value == null ? [] : `${name}=${value}`))
      const { context, name } = this.host
      context.recordEvent('log', name, [message, ...pairs.slice(0, TRACED_LOG_FIELD_COUNT)].join(' '), undefined, {
        processId: this.id,
      })
      context.emit('log', name, message)
      context.emit('written', pairs.join(' '), `the log of ${name}`)
    }
    return { info: createLogMethod('info'), warn: createLogMethod('warn'), error: createLogMethod('error') }
  }
}

function createSeededEntropy(seed: number): Entropy {
  const random = createSeededRandom(seed)
  return { getRandomBytes: (count) => new Uint8Array(count).map(() => random() * 256) }
}
