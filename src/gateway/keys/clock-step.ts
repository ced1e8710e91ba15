import type { Clock } from '../../ports.ts'

/** Smaller differences between the two clocks are rounding and scheduling noise. */
const MIN_STEP_MS = 50

/**
 * Returns a function that detects a backward step of the wall clock since its previous call. It returns the time that
 * the wall clock would show without that step, or null if there was none.
 */
export function createClockStepDetector(clock: Clock): () => number | null {
  let offsetMs = clock.nowMs() - clock.monotonicMs()
  return () => {
    const monotonicMs = clock.monotonicMs()
    const previousOffsetMs = offsetMs
    offsetMs = clock.nowMs() - monotonicMs
    return previousOffsetMs - offsetMs < MIN_STEP_MS ? null : Math.floor(monotonicMs + previousOffsetMs)
  }
}
