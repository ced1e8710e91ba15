import type { Clock } from '../../ports.ts'
import type { AccountErrorCause } from '../../protocol/views.ts'
import { AttemptCounter } from './attempt-counter.ts'
import type { AttemptOutcome } from './types.ts'

const CONSECUTIVE_ERRORS_TO_DEGRADE = 3
const CONSECUTIVE_SUCCESSES_TO_RECOVER = 3
const SAMPLE_COUNT = 20
const SAMPLED_ERRORS_TO_DEGRADE = 10
const INITIAL_BACKOFF_MS = 10_000
const MAX_BACKOFF_MS = 600_000
const MAX_RETRY_AFTER_MS = 3_600_000

type ErrorOutcome = Extract<AttemptOutcome, { kind: 'error' }>

/** The health of one account, as this process has observed it. */
export class AccountHealthTracker {
  readonly counter: AttemptCounter
  isDegraded = false
  lastError: { cause: AccountErrorCause; statusCode: number | null; atMs: number } | null = null
  lastSuccessAtMs: number | null = null
  readonly #clock: Clock
  /** The last `SAMPLE_COUNT` successes and errors, oldest first. True is an error. */
  #samples: boolean[] = []
  #consecutiveErrorCount = 0
  #consecutiveSuccessCount = 0
  #backoffMs = INITIAL_BACKOFF_MS
  /** On the monotonic clock. Null if no cooldown is pending, so that the usual check does not read the clock. */
  #cooldownEndMs: number | null = null

  constructor(clock: Clock) {
    this.#clock = clock
    this.counter = new AttemptCounter(clock)
  }

  recordOutcome(outcome: AttemptOutcome): void {
    this.counter.countAttempt(outcome.kind)
    if (outcome.kind !== 'success' && outcome.kind !== 'error') return
    if (this.#samples.push(outcome.kind === 'error') > SAMPLE_COUNT) this.#samples.shift()
    if (outcome.kind === 'error') this.#recordError(outcome)
    else this.#recordSuccess()
  }

  /** Returns 0 if the account is not cooling down. */
  getRemainingCooldownMs(): number {
    return this.#cooldownEndMs === null ? 0 : Math.max(0, this.#cooldownEndMs - this.#clock.monotonicMs())
  }

  endCooldown(): void {
    this.#cooldownEndMs = null
    this.#backoffMs = INITIAL_BACKOFF_MS
  }

  #recordSuccess(): void {
    this.lastSuccessAtMs = this.#clock.nowMs()
    this.#consecutiveErrorCount = 0
    if (++this.#consecutiveSuccessCount !== CONSECUTIVE_SUCCESSES_TO_RECOVER) return
    if (this.isDegraded) this.#samples = []
    this.isDegraded = false
    this.endCooldown()
  }

  #recordError({ cause, statusCode, retryAfterMs }: ErrorOutcome): void {
    this.lastError = { cause, statusCode, atMs: this.#clock.nowMs() }
    this.#consecutiveSuccessCount = 0
    this.isDegraded ||=
      ++this.#consecutiveErrorCount >= CONSECUTIVE_ERRORS_TO_DEGRADE ||
      this.#samples.filter(Boolean).length >= SAMPLED_ERRORS_TO_DEGRADE
    if (!this.isDegraded && cause !== 'credit_exhausted') return
    if (retryAfterMs) this.#cooldownEndMs = this.#clock.monotonicMs() + Math.min(retryAfterMs, MAX_RETRY_AFTER_MS)
    // Errors during a cooldown do not extend it, or one burst of concurrent requests would reach `MAX_BACKOFF_MS`.
    else if (this.getRemainingCooldownMs() === 0) {
      this.#cooldownEndMs = this.#clock.monotonicMs() + this.#backoffMs
      this.#backoffMs = Math.min(2 * this.#backoffMs, MAX_BACKOFF_MS)
    }
  }
}
