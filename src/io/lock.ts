import type { Lock, Locks, Ports } from '../ports.ts'
import { sleep, withTimeout } from './time.ts'

const MAX_POLL_INTERVAL_MS = 25

// The operating system's lock has no FIFO queue, so callers in one process queue here first.
const queueTailsByLocks = new WeakMap<Locks, Map<string, Promise<unknown>>>()

/**
 * Acquires the lock on `path`, in FIFO order within this process. Returns null if it is still held after `timeoutMs`.
 */
export async function acquireLock(
  { locks, clock }: Pick<Ports, 'locks' | 'clock'>,
  path: string,
  timeoutMs: number,
): Promise<Lock | null> {
  const deadlineMs = clock.monotonicMs() + timeoutMs
  const { predecessor, dequeueWaiter } = enqueueWaiter(locks, path)
  let acquiredLock: Lock | null = null
  try {
    if (predecessor && (await withTimeout(clock, timeoutMs, predecessor)) === 'timed-out') return null
    for (let pollIntervalMs = 1; ; pollIntervalMs = Math.min(pollIntervalMs * 2, MAX_POLL_INTERVAL_MS)) {
      const lock = await locks.tryAcquire(path)
      acquiredLock = lock
      if (lock) return { release: () => lock.release().finally(dequeueWaiter) }
      if (clock.monotonicMs() >= deadlineMs) return null
      await sleep(clock, pollIntervalMs)
    }
  } finally {
    if (!acquiredLock) dequeueWaiter()
  }
}

function enqueueWaiter(
  locks: Locks,
  path: string,
): { predecessor: Promise<unknown> | undefined; dequeueWaiter: () => void } {
  const queueTails = queueTailsByLocks.getOrInsertComputed(locks, () => new Map())
  const predecessor = queueTails.get(path)
  const { promise: dequeued, resolve: dequeueWaiter } = Promise.withResolvers<void>()
  // A waiter that times out must not let its successor overtake earlier waiters.
  const tail: Promise<unknown> = Promise.all([predecessor, dequeued]).then(
    () => queueTails.get(path) === tail && queueTails.delete(path),
  )
  queueTails.set(path, tail)
  return { predecessor, dequeueWaiter }
}
