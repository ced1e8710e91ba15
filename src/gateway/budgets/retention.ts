/** A counter is never deleted within this time of its period's start or its key's expiry. */
export const RETENTION_GRACE_MS = 86_400_000

/**
 * Of a scope's older periods, this many of the latest are kept. Counting periods instead of time means that a clock
 * that jumps ahead and back deletes no total that is still needed.
 */
export const RETAINED_PERIOD_COUNT = 3
