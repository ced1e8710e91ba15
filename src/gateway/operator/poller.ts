import type { Cancel, Clock } from '../../ports.ts'
import type { LeaseFinder } from '../keys/store.ts'
import type { OperatorStore } from './types.ts'

const POLL_INTERVAL_MS = 250

/**
 * Refreshes `operatorState` periodically from each lease lookup until `hasOpenRequests` returns false, so that another
 * replica's write reaches open and waiting requests. An idle replica sends no query.
 */
export function createOperatorStatePoller(clock: Clock, operatorState: OperatorStore, hasOpenRequests: () => boolean) {
  let cancelTimer: Cancel | null = null
  let isStopped = false

  function startPolling(): void {
    if (isStopped) return
    cancelTimer ??= clock.setTimeout(POLL_INTERVAL_MS, () => {
      cancelTimer = null
      if (!hasOpenRequests()) return
      // The database logs its own failures.
      operatorState.refresh().then(startPolling, startPolling)
    })
  }

  function stopPolling(): void {
    isStopped = true
    cancelTimer?.()
  }

  /** Returns a `LeaseFinder` that starts the polling. Every request begins with a lookup. */
  const watchLookups = (leases: LeaseFinder): LeaseFinder => ({
    findLease: (keyId) => Promise.resolve(leases.findLease(keyId)).finally(startPolling),
  })

  return { watchLookups, stopPolling }
}
