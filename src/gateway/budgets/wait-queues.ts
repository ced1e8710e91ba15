import type { Cancel, Clock } from '../../ports.ts'

const MIN_POLL_INTERVAL_MS = 25
/** Below the time after which PostgreSQL expires a replica's waiter. */
const MAX_POLL_INTERVAL_MS = 400
/** A waiter behind the head must also notice that one of its other limits has become exhausted. */
const FULL_RETRY_INTERVAL_MS = 5000
/** An asynchronous store checks this many waiters of one queue in one round trip. */
const MAX_RETRIES_PER_WAKE = 8

export interface Waiter {
  /** The arrival order. */
  readonly sequence: number
  /** The queues of the limits that blocked the last attempt. */
  queueIds: readonly string[]
  /** True while the store is checking the request. */
  isAttempting: boolean
}

/**
 * One FIFO queue for each limit that blocks a request. The oldest waiter is first in every queue, so overlapping limits cannot
 * deadlock. Queues are also polled, because other replicas and the passage of time free capacity without an event.
 */
export class WaitQueues<Entry extends Waiter> {
  readonly #clock: Clock
  readonly #retry: (waiter: Entry) => void
  readonly #queues = new Map<string, Entry[]>()
  readonly #wokenQueueIds = new Set<string>()
  #cancelPoll: Cancel | null = null
  #changedAtMs = 0
  #fullRetryAtMs = 0

  /** `retry` starts a new attempt, unless one is in progress. */
  constructor(clock: Clock, retry: (waiter: Entry) => void) {
    this.#clock = clock
    this.#retry = retry
  }

  /** Whether an earlier waiter precedes `waiter`. One that is being checked does not count: the store keeps the order. */
  isBehind(queueId: string, waiter: Entry): boolean {
    if (this.#queues.size === 0) return false
    const first = this.#queues.get(queueId)?.find(({ isAttempting }) => !isAttempting)
    return first !== undefined && first.sequence < waiter.sequence
  }

  /** Makes `waiter` a member of exactly the queues `queueIds`, and wakes those that it leaves. */
  assignQueues(waiter: Entry, queueIds: readonly string[]): void {
    for (const queueId of waiter.queueIds) if (!queueIds.includes(queueId)) this.#leaveQueue(queueId, waiter)
    for (const queueId of queueIds) if (!waiter.queueIds.includes(queueId)) this.#joinQueue(queueId, waiter)
    waiter.queueIds = queueIds
  }

  /** Retries the head of the queue after the current event. */
  wakeQueue(queueId: string): void {
    if (this.#queues.size === 0 || !this.#queues.has(queueId)) return
    if (this.#wokenQueueIds.size === 0) this.#clock.setImmediate(() => this.#retryWokenQueues())
    this.#wokenQueueIds.add(queueId)
  }

  retryAllWaiters(): void {
    this.#fullRetryAtMs = this.#clock.monotonicMs() + FULL_RETRY_INTERVAL_MS
    const waiters = [...new Set([...this.#queues.values()].flat())]
    for (const waiter of waiters.sort((left, right) => left.sequence - right.sequence)) this.#retry(waiter)
  }

  #joinQueue(queueId: string, waiter: Entry): void {
    this.#changedAtMs = this.#clock.monotonicMs()
    if (this.#queues.size === 0) this.#fullRetryAtMs = this.#changedAtMs + FULL_RETRY_INTERVAL_MS
    const queue = this.#queues.getOrInsertComputed(queueId, () => [])
    queue.splice(queue.findLastIndex(({ sequence }) => sequence < waiter.sequence) + 1, 0, waiter)
    this.#schedulePoll()
  }

  #leaveQueue(queueId: string, waiter: Entry): void {
    this.#changedAtMs = this.#clock.monotonicMs()
    const queue = this.#queues.get(queueId) ?? []
    queue.splice(queue.indexOf(waiter), 1)
    if (queue.length > 0) this.wakeQueue(queueId)
    else this.#queues.delete(queueId)
    if (this.#queues.size > 0) return
    this.#cancelPoll?.()
    this.#cancelPoll = null
  }

  #retryWokenQueues(): void {
    const queueIds = [...this.#wokenQueueIds]
    this.#wokenQueueIds.clear()
    for (const queueId of queueIds) {
      for (const waiter of this.#queues.get(queueId)?.slice(0, MAX_RETRIES_PER_WAKE) ?? []) {
        this.#retry(waiter)
        if (!waiter.isAttempting && waiter.queueIds.includes(queueId)) break
      }
    }
  }

  /** Polls less often the longer no waiter has joined or left a queue. */
  #schedulePoll(): void {
    if (this.#cancelPoll) return
    const idleMs = this.#clock.monotonicMs() - this.#changedAtMs
    this.#cancelPoll = this.#clock.setTimeout(
      Math.min(Math.max(idleMs / 8, MIN_POLL_INTERVAL_MS), MAX_POLL_INTERVAL_MS),
      () => {
        this.#cancelPoll = null
        this.#schedulePoll()
        if (this.#clock.monotonicMs() >= this.#fullRetryAtMs) this.retryAllWaiters()
        else for (const queueId of this.#queues.keys()) this.wakeQueue(queueId)
      },
    )
  }
}
