import { createMutex } from '../../io/mutex.ts'

/** Coalesces calls to `runTask`. Calls made during a run share the next run, so no result predates its call. */
export function createSingleFlight<Result>(runTask: () => Promise<Result>): () => Promise<Result> {
  const runExclusive = createMutex()
  let nextRun: Promise<Result> | null = null
  return () => {
    nextRun ??= runExclusive(() => {
      nextRun = null
      return runTask()
    })
    return nextRun
  }
}
