import type { Clock } from '../../ports.ts'
import type { AttemptOutcome } from './types.ts'

const MAX_WINDOW_SECONDS = 86_400
const PRUNE_INTERVAL_SECONDS = 3600

/** Counts of one account's upstream attempts. */
export interface AttemptStats {
  /** Attempts that the upstream completed or failed: the denominator for `errorCount`. */
  answeredCount: number
  errorCount: number
  /** Not included in `answeredCount`. */
  abortedCount: number
  /** Requests that went on to another account, with or without an attempt on this one. */
  failoverCount: number
  lastObservedAtMs: number | null
}

const createEmptyStats = (): AttemptStats => ({
  answeredCount: 0,
  errorCount: 0,
  abortedCount: 0,
  failoverCount: 0,
  lastObservedAtMs: null,
})

/** Aggregates attempts into one-second buckets, so that memory use is independent of the request rate. */
export class AttemptCounter {
  readonly #clock: Clock
  #buckets: Array<AttemptStats & { second: number }> = []

  constructor(clock: Clock) {
    this.#clock = clock
  }

  countAttempt(kind: AttemptOutcome['kind']): void {
    const bucket = this.#getCurrentBucket()
    if (kind === 'aborted') bucket.abortedCount += 1
    else bucket.answeredCount += 1
    if (kind === 'error') bucket.errorCount += 1
    bucket.lastObservedAtMs = this.#clock.nowMs()
  }

  countFailover(): void {
    this.#getCurrentBucket().failoverCount += 1
  }

  getStats(windowSeconds: number): AttemptStats {
    const startSecond = this.#getCurrentSecond() - windowSeconds
    const sum = createEmptyStats()
    for (const bucket of this.#buckets.slice(this.#buckets.findLastIndex(({ second }) => second < startSecond) + 1)) {
      sum.answeredCount += bucket.answeredCount
      sum.errorCount += bucket.errorCount
      sum.abortedCount += bucket.abortedCount
      sum.failoverCount += bucket.failoverCount
      sum.lastObservedAtMs = bucket.lastObservedAtMs ?? sum.lastObservedAtMs
    }
    return sum
  }

  #getCurrentBucket(): AttemptStats {
    const second = this.#getCurrentSecond()
    const lastBucket = this.#buckets.at(-1)
    if (lastBucket?.second === second) return lastBucket
    const cutoffSecond = second - MAX_WINDOW_SECONDS
    if ((this.#buckets[0]?.second ?? second) < cutoffSecond - PRUNE_INTERVAL_SECONDS)
      this.#buckets = this.#buckets.filter((entry) => entry.second >= cutoffSecond)
    const bucket = { second, ...createEmptyStats() }
    this.#buckets.push(bucket)
    return bucket
  }

  #getCurrentSecond(): number {
    return Math.floor(this.#clock.monotonicMs() / 1000)
  }
}
