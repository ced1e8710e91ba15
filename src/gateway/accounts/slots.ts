import type { Cancel } from '../../ports.ts'

/** A first-in, first-out semaphore for one account's `max_concurrent_requests`. */
export class SlotPool {
  readonly #getLimit: () => number
  readonly #waiters = new Set<{ onAcquired(release: Cancel): void }>()
  #acquiredCount = 0
  #isWaking = false

  /** @param getLimit Read on every use, because a reload can change the limit. */
  constructor(getLimit: () => number) {
    this.#getLimit = getLimit
  }

  hasFreeSlot(): boolean {
    return this.#acquiredCount < this.#getLimit()
  }

  /** Returns an idempotent release function, or null if no slot is free. */
  tryAcquire(): Cancel | null {
    if (!this.hasFreeSlot()) return null
    this.#acquiredCount += 1
    let isReleased = false
    return () => {
      if (isReleased) return
      isReleased = true
      this.#acquiredCount -= 1
      if (this.#waiters.size > 0) this.wakeWaiters()
    }
  }

  /** Call it only after `tryAcquire` returned null. Returns a function that leaves the queue. */
  enqueueWaiter(onAcquired: (release: Cancel) => void): Cancel {
    const waiter = { onAcquired }
    this.#waiters.add(waiter)
    return () => void this.#waiters.delete(waiter)
  }

  wakeWaiters(): void {
    // A waiter may release its slot synchronously. Recursing for each one would overflow the stack.
    if (this.#isWaking) return
    this.#isWaking = true
    for (const waiter of this.#waiters) {
      const release = this.tryAcquire()
      if (!release) break
      this.#waiters.delete(waiter)
      waiter.onAcquired(release)
    }
    this.#isWaking = false
  }
}
