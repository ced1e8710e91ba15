import type { Clock } from '../../ports.ts'

const WINDOW_MS = 60_000

/** Counts the admissions of the last minute for each key, on the monotonic clock. */
export class RateLimiter {
  readonly #clock: Clock
  /** Admission times in ascending order. Those before `startIndex` have left the window. */
  readonly #windows = new Map<string, { timesMs: number[]; startIndex: number }>()
  #sweptAtMs = 0

  constructor(clock: Clock) {
    this.#clock = clock
  }

  /** Counts one admission and returns true, unless `key` has had `maxPerMinute` in the last minute. */
  tryAcquire(key: string, maxPerMinute: number): boolean {
    const nowMs = this.#clock.monotonicMs()
    if (nowMs - this.#sweptAtMs >= WINDOW_MS) this.#deleteIdleWindows(nowMs)
    const window = this.#windows.getOrInsertComputed(key, () => ({ timesMs: [], startIndex: 0 }))
    const { timesMs } = window
    while ((timesMs[window.startIndex] ?? nowMs) <= nowMs - WINDOW_MS) window.startIndex += 1
    if (window.startIndex * 2 > timesMs.length) window.startIndex -= timesMs.splice(0, window.startIndex).length
    if (timesMs.length - window.startIndex >= maxPerMinute) return false
    timesMs.push(nowMs)
    return true
  }

  /** Undoes one `tryAcquire`, for a request that another limit blocked. */
  refundRequest(key: string): void {
    const window = this.#windows.get(key)
    if (window && window.timesMs.length > window.startIndex) window.timesMs.pop()
  }

  #deleteIdleWindows(nowMs: number): void {
    this.#sweptAtMs = nowMs
    for (const [key, { timesMs }] of this.#windows)
      if ((timesMs.at(-1) ?? Number.NEGATIVE_INFINITY) <= nowMs - WINDOW_MS) this.#windows.delete(key)
  }
}
