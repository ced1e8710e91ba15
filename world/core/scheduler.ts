import { createRequire } from 'node:module'
import type { Cancel } from '../../src/ports.ts'

export const WORLD_START_MS = Date.UTC(2030, 0, 1)

// A world replaces the global timers, so capture the real function before any world runs.
export const setRealImmediate = globalThis.setImmediate

// undici keeps its timers in module state. Timers left from a previous world would never fire, so they are reset.
const undiciTimers: { reset(): void } = createRequire(import.meta.url)('undici/lib/util/timers.js')

/** Resolves after all pending `nextTick` callbacks and microtasks have run. */
export const drainMicrotasks = (): Promise<void> => new Promise((resolve) => setRealImmediate(resolve))

interface Timer {
  dueMs: number
  sequence: number
  /** Null once cancelled. */
  callback: (() => void) | null
}

const isDueBefore = (left: Timer, right: Timer) => (left.dueMs - right.dueMs || left.sequence - right.sequence) < 0

/** Virtual time. Timers fire in order of their due time, and those with equal times in order of creation. */
export class Scheduler {
  elapsedMs = 0
  /** A binary min-heap. */
  readonly #timers: Timer[] = []
  #timerCount = 0

  constructor() {
    undiciTimers.reset()
  }

  setTimeout(delayMs: number, callback: () => void): Cancel {
    const timers = this.#timers
    const dueMs = this.elapsedMs + (delayMs > 0 ? Math.ceil(delayMs) : 0)
    const timer: Timer = { dueMs, sequence: this.#timerCount++, callback }
    let index = timers.length
    for (; index > 0 && isDueBefore(timer, timers[(index - 1) >> 1] as Timer); index = (index - 1) >> 1)
      timers[index] = timers[(index - 1) >> 1] as Timer
    timers[index] = timer
    return () => {
      timer.callback = null
    }
  }

  /** Fires the next timer. Returns false if no timer is pending. */
  runNextTimer(): boolean {
    while (this.#timers.length > 0) {
      const { dueMs, callback } = this.#removeFirstTimer()
      if (!callback) continue
      this.elapsedMs = dueMs
      callback()
      return true
    }
    return false
  }

  stop(): void {
    undiciTimers.reset()
  }

  #removeFirstTimer(): Timer {
    const timers = this.#timers
    const [firstTimer, lastTimer] = [timers[0] as Timer, timers.pop() as Timer]
    if (timers.length === 0) return firstTimer
    let index = 0
    for (let child = 1; child < timers.length; child = 2 * index + 1) {
      if (child + 1 < timers.length && isDueBefore(timers[child + 1] as Timer, timers[child] as Timer)) child++
      if (!isDueBefore(timers[child] as Timer, lastTimer)) break
      timers[index] = timers[child] as Timer
      index = child
    }
    timers[index] = lastTimer
    return firstTimer
  }
}
