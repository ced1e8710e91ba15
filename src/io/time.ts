import type { Clock } from '../ports.ts'

export const sleep = (clock: Clock, delayMs: number): Promise<void> =>
  new Promise((resolve) => clock.setTimeout(delayMs, resolve))

/** Lets other requests run during a long computation. */
export const yieldToEventLoop = (clock: Clock): Promise<void> => new Promise((resolve) => clock.setImmediate(resolve))

export const formatIsoTime = (timeMs: number): string => new Date(timeMs).toISOString()

/**
 * Resolves to the value of `promise`, or to `timed-out` after `timeoutMs`. The underlying operation is not cancelled.
 */
export async function withTimeout<Value>(
  clock: Clock,
  timeoutMs: number,
  promise: Promise<Value>,
): Promise<Value | 'timed-out'> {
  const timeout = Promise.withResolvers<'timed-out'>()
  const cancelTimeout = clock.setTimeout(timeoutMs, () => timeout.resolve('timed-out'))
  try {
    return await Promise.race([promise, timeout.promise])
  } finally {
    cancelTimeout()
  }
}

const TIME_SLICE_MS = 2

/**
 * Runs `steps` to completion, yielding to the event loop every `TIME_SLICE_MS` so that other requests, such as a
 * disarm, are not blocked.
 */
export async function runTimeSliced<Result>(clock: Clock, steps: Generator<void, Result>): Promise<Result> {
  for (let sliceStartMs = clock.monotonicMs(); ; ) {
    const step = steps.next()
    if (step.done) return step.value
    if (clock.monotonicMs() - sliceStartMs < TIME_SLICE_MS) continue
    await yieldToEventLoop(clock)
    sliceStartMs = clock.monotonicMs()
  }
}
