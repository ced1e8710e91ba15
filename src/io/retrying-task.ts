import type { Cancel, Clock } from '../ports.ts'

export interface RetryingTask {
  /** Ensures that a run starts after this call. */
  request(): void
  /** Resolves once no run is requested, in progress or waiting for its retry. */
  waitUntilIdle(): Promise<void>
  /** Aborts the signal of a run in progress, and waits for it. */
  close(): Promise<void>
}

/** Runs `run` in the background, never concurrently, and again `retryDelayMs` after it rejects. */
export function createRetryingTask(
  clock: Clock,
  { run, retryDelayMs }: { run(signal: AbortSignal): Promise<void>; retryDelayMs: number },
): RetryingTask {
  const controller = new AbortController()
  let isRequested = false
  let worker: Promise<void> | null = null
  let endDelay: Cancel = () => {}

  async function waitBeforeRetry(): Promise<void> {
    isRequested = true
    if (controller.signal.aborted) return
    const { promise, resolve } = Promise.withResolvers<void>()
    const cancelTimeout = clock.setTimeout(retryDelayMs, resolve)
    endDelay = resolve
    await promise.finally(cancelTimeout)
  }

  async function runWhileRequested(): Promise<void> {
    while (isRequested && !controller.signal.aborted) {
      isRequested = false
      await run(controller.signal).catch(waitBeforeRetry)
    }
    worker = null
  }

  return {
    request() {
      isRequested = true
      if (!controller.signal.aborted) worker ??= runWhileRequested()
    },
    waitUntilIdle: async () => void (await worker),
    async close() {
      controller.abort()
      endDelay()
      await worker
    },
  }
}
