import type { Cancel, LogFields, Ports } from '../ports.ts'
import { getErrorCode } from '../protocol/failure.ts'

export interface OutageOptions {
  /** The store's name in log messages, such as `the ledger`. */
  description: string
  /** The effect of an outage, for the log, such as `requests are refused`. */
  effect: string
  logFields: LogFields
  retryDelayMs: number
  /** Called repeatedly, never concurrently, until it or another writer calls `end`. A rejection is ignored. */
  recover(): Promise<unknown>
}

export interface OutageTracker {
  isActive(): boolean
  /** Starts an outage unless one is active. */
  begin(error: unknown): void
  end(): void
  /** Stops retrying, and waits for a `recover` call in progress. */
  close(): Promise<void>
}

/** Tracks whether a store is writable. Logs each transition once, and retries during an outage. */
export function createOutageTracker(
  { clock, log }: Pick<Ports, 'clock' | 'log'>,
  { description, effect, logFields, retryDelayMs, recover }: OutageOptions,
): OutageTracker {
  let isActive = false
  let isClosed = false
  let cancelRetry: Cancel | null = null
  let recovery: Promise<void> | null = null

  function scheduleRetry(): void {
    if (!isActive || isClosed || cancelRetry || recovery) return
    cancelRetry = clock.setTimeout(retryDelayMs, () => {
      cancelRetry = null
      recovery = recover().then(finishRetry, finishRetry)
    })
  }

  function finishRetry(): void {
    recovery = null
    scheduleRetry()
  }

  return {
    isActive: () => isActive,
    begin(error) {
      if (isActive) return
      isActive = true
      log.error({ ...logFields, code: getErrorCode(error) }, `${description} cannot be written; ${effect}`)
      scheduleRetry()
    },
    end() {
      if (isActive) log.info(logFields, `${description} can be written again`)
      isActive = false
      cancelRetry?.()
      cancelRetry = null
    },
    async close() {
      isClosed = true
      cancelRetry?.()
      await recovery
    },
  }
}

/** `code` is a system or database error code, which never contains input. */
export class StoreUnavailable extends Error {
  readonly code: string

  constructor(code: string) {
    super(`storage is unavailable (${code})`)
    this.code = code
  }
}
