import type { Cancel, Clock } from '../../ports.ts'
import type { Admission, Ledger, LedgerStore, RequestStart, ReservationResult } from '../ledger/store.ts'
import { RateLimiter } from './rate-limiter.ts'
import { findExhaustion, getRateKey, type RequestLimit, resolveLimits } from './request-limits.ts'
import type { BudgetRules } from './rules.ts'
import { type Waiter, WaitQueues } from './wait-queues.ts'

/** A request between `beginRequest` and its `Admission`. */
interface Candidate extends Waiter {
  start: RequestStart
  isFailover: boolean
  deadlineMs: number
  /** Null once the candidate has been settled or cancelled. */
  done: ((admission: Admission) => void) | null
  /** Null until an attempt is blocked. */
  wait: { startedAtMs: number; cancelTimeout: Cancel; isExpired: boolean } | null
  /** Work that must not overtake the attempt in progress. */
  afterAttempt: (() => void) | null
}

export interface AdmissionController extends Pick<Ledger, 'beginRequest' | 'moveReservation' | 'finishRequest'> {
  /** Call it when a reservation on `counterId` has been released. */
  wakeWaiters(counterId: string): void
  /** Call it when the budgets have changed. */
  retryWaiters(): void
}

/** Free requests have queues of their own, so that they never wait behind a request that waits for money. */
const getQueueId = (counterId: string, isFree: boolean): string => (isFree ? `free ${counterId}` : counterId)

/** Admits, queues or refuses requests. The store decides each attempt atomically; this decides when to attempt. */
export function createAdmissionController(
  clock: Clock,
  store: LedgerStore,
  getRules: () => BudgetRules,
): AdmissionController {
  const candidates = new Map<string, Candidate>()
  /** By request id, for the requests that were admitted in a later period than they arrived in. */
  const movedTimestamps = new Map<string, string>()
  const queues = new WaitQueues(clock, attemptAdmission)
  const rateLimiter = new RateLimiter(clock)
  let candidateCount = 0

  function requestAdmission(
    start: RequestStart,
    isFailover: boolean,
    deadlineMs: number,
    done: Candidate['done'],
  ): void {
    const sequence = candidateCount++
    const candidate = {
      sequence,
      start,
      isFailover,
      deadlineMs,
      done,
      queueIds: [],
      isAttempting: false,
      wait: null,
      afterAttempt: null,
    }
    candidates.set(start.row.request_id, candidate)
    attemptAdmission(candidate)
  }

  function attemptAdmission(candidate: Candidate): void {
    if (candidate.isAttempting || !candidate.done) return
    const [start, limits] = resolveLimits(getRules(), candidate.start, clock.nowMs())
    const acquiredRateKeys: string[] = []
    for (const limit of limits) {
      limit.isBlocked = queues.isBehind(getQueueId(limit.counterId, start.isFree), candidate)
      const scope = limit.match?.scope
      // A failover is the same request to every budget that does not distinguish accounts.
      if (limit.isBlocked || !scope?.maxRequestsPerMinute || (candidate.isFailover && !scope.isAccountSpecific))
        continue
      const rateKey = getRateKey(limit.counterId)
      if (rateLimiter.tryAcquire(rateKey, scope.maxRequestsPerMinute)) acquiredRateKeys.push(rateKey)
      else limit.isBlocked = true
    }
    const { lease, row, reservedCost, isFree } = start
    const waitedMs = candidate.wait ? clock.monotonicMs() - candidate.wait.startedAtMs : 0
    candidate.isAttempting = true
    store.reserveRequest({ lease, row, reservedCost, isFree, limits, waitedMs }, (result) => {
      candidate.isAttempting = false
      if (result.kind !== 'reserved') for (const rateKey of acquiredRateKeys) rateLimiter.refundRequest(rateKey)
      else if (start !== candidate.start) movedTimestamps.set(row.request_id, row.timestamp)
      else if (candidate.isFailover) movedTimestamps.delete(row.request_id)
      if (candidate.afterAttempt) candidate.afterAttempt()
      else handleResult(candidate, limits, result)
    })
  }

  function handleResult(candidate: Candidate, limits: RequestLimit[], result: ReservationResult): void {
    const { start, wait } = candidate
    if (result.kind !== 'blocked') {
      settleCandidate(candidate, result.kind === 'reserved' ? { kind: 'admitted', hasWaited: wait !== null } : result)
      return
    }
    const exhaustion = findExhaustion(start, limits, result.spentByCounterId)
    if (exhaustion || wait?.isExpired) settleCandidate(candidate, exhaustion ?? { kind: 'timed-out' })
    else {
      candidate.wait ??= startWaiting(candidate)
      const queueIds = [...result.spentByCounterId.keys()].map((counterId) => getQueueId(counterId, start.isFree))
      queues.assignQueues(candidate, queueIds)
    }
  }

  function startWaiting(candidate: Candidate): Candidate['wait'] {
    // One last attempt follows the timeout, because 402 outranks 429.
    const cancelTimeout = clock.setTimeout(Math.max(candidate.deadlineMs - clock.monotonicMs(), 0), () => {
      wait.isExpired = true
      attemptAdmission(candidate)
    })
    const wait = { startedAtMs: clock.monotonicMs(), cancelTimeout, isExpired: false }
    return wait
  }

  function removeCandidate(candidate: Candidate): void {
    candidate.done = null
    candidates.delete(candidate.start.row.request_id)
    if (!candidate.wait) return
    candidate.wait.cancelTimeout()
    queues.assignQueues(candidate, [])
  }

  function settleCandidate(candidate: Candidate, admission: Admission): void {
    const { done } = candidate
    removeCandidate(candidate)
    done?.(admission)
  }

  const finishRequest: Ledger['finishRequest'] = (row, done) => {
    const candidate = candidates.get(row.request_id)
    if (candidate?.isAttempting) {
      const previous = candidate.afterAttempt
      candidate.afterAttempt = () => {
        previous?.()
        finishRequest(row, done)
      }
      return
    }
    if (candidate) removeCandidate(candidate)
    const timestamp = movedTimestamps.size > 0 && movedTimestamps.get(row.request_id)
    if (timestamp) movedTimestamps.delete(row.request_id)
    store.finishRequest(timestamp ? { ...row, timestamp } : row, done)
  }

  return {
    beginRequest: (start, deadlineMs, done) => requestAdmission(start, false, deadlineMs, done),
    moveReservation: (start, deadlineMs, done) => requestAdmission(start, true, deadlineMs, done),
    finishRequest,
    wakeWaiters(counterId) {
      if (candidates.size === 0) return
      queues.wakeQueue(getQueueId(counterId, false))
      queues.wakeQueue(getQueueId(counterId, true))
    },
    retryWaiters: () => queues.retryAllWaiters(),
  }
}
