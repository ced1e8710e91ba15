import type { IncomingMessage, ServerResponse } from 'node:http'
import { formatIsoTime } from '../../io/time.ts'
import type { Cancel } from '../../ports.ts'
import { generateUlid } from '../../protocol/tokens.ts'
import type { AttemptOutcome } from '../accounts/types.ts'
import type { Lease } from '../keys/store.ts'
import type { Capture } from '../ledger/capture.ts'
import type { RequestDescription } from '../pricing/estimates.ts'
import type { AdmissionRequest } from './admission.ts'
import type { Attempt } from './attempt.ts'
import type { ProxyContext } from './context.ts'
import { type ErrorCode, type RefusalCode, sendError } from './errors.ts'
import { buildLedgerRow, sanitizeText } from './ledger-row.ts'
import type { RequestRecord } from './request-record.ts'
import type { TerminationReason } from './termination.ts'
import { discardRemainingBody } from './upload.ts'

const MAX_PATH_LENGTH = 256
const NO_FIELDS = new Map()

/**
 * The states in order. A failover returns from `dispatching` to `reserving`, and every state can move to `finalizing`.
 * An unbuffered body skips `validating`, and is received while the request is `dispatching`.
 */
export type ExchangeState = 'receiving' | 'validating' | 'reserving' | 'dispatching' | 'streaming' | 'finalizing'

/** One authenticated request. Every termination path calls `settle`, which writes exactly one ledger row. */
export class Exchange implements RequestRecord {
  readonly requestId: string
  readonly lease: Lease
  readonly path: string
  readonly startedAtMs: number
  readonly timestamp: string
  readonly admission: AdmissionRequest
  readonly request: IncomingMessage
  readonly response: ServerResponse
  state: ExchangeState = 'receiving'
  description: RequestDescription
  readonly attempts: Attempt[] = []
  attempt: Attempt | null = null
  capture: Capture | null = null
  /** Stops reading the request body and releases its buffered chunks. */
  releaseBody: Cancel | null = null
  /** Stops waiting for an account's concurrency slot. */
  cancelWait: Cancel | null = null
  readonly #context: ProxyContext
  readonly #startedAtMonotonicMs: number
  readonly #onComplete: () => void
  /** Two tasks: recording the ledger row and closing the client response. */
  #pendingTaskCount = 2

  constructor(
    context: ProxyContext,
    request: IncomingMessage,
    response: ServerResponse,
    admission: AdmissionRequest,
    onComplete: () => void,
  ) {
    const { lease, path, api, endpoint, head } = admission
    this.#context = context
    this.#onComplete = onComplete
    this.#startedAtMonotonicMs = context.clock.monotonicMs()
    this.startedAtMs = context.clock.nowMs()
    this.timestamp = formatIsoTime(this.startedAtMs)
    this.requestId = generateUlid(this.startedAtMs, context.entropy)
    this.lease = lease
    this.path = endpoint !== 'other' && path.length <= MAX_PATH_LENGTH ? path : sanitizeText(path, MAX_PATH_LENGTH)
    this.admission = admission
    this.request = request
    this.response = response
    const options = api.getRequestOptions(NO_FIELDS)
    this.description = { model: null, additionalModels: [], options, bodyBytes: head.contentLength ?? 0 }
    context.requestTracker.beginRequest(this)
  }

  get isSettled(): boolean {
    return this.state === 'finalizing'
  }

  get account() {
    return this.attempt?.account ?? this.#context.accounts.getCurrentAccount(this.lease)
  }

  get isCaptureEnabled(): boolean {
    return this.#context.bodyStore.isCaptureEnabled(this.lease)
  }

  /** Called when `response` has been sent or its connection has closed. */
  onClose(): void {
    this.attempt?.relay.close()
    this.settle({ kind: 'client-disconnected' })
    this.#completeTask()
  }

  refuseRequest(code: RefusalCode, message?: string): void {
    this.settle({ kind: 'refused', code, message })
  }

  /** Terminates the request when the drain timeout expires. */
  abortForShutdown(): void {
    if (this.attempt) this.settle({ kind: 'failed', code: 'drain-deadline', cause: 'shutdown' })
    else this.refuseRequest('gateway-stopping')
    if (this.response.headersSent && !this.response.writableEnded) this.response.destroy()
  }

  /** Resets the connection, because some clients treat a clean end as a reason to send the request again. */
  abortForOperator(): void {
    this.attempt?.relay.close()
    this.settle({ kind: 'key-aborted' })
    this.response.destroy()
  }

  /** Reports the outcome of `attempt` to its account's health tracker, unless that was already done. */
  finishAttempt(attempt: Attempt, terminationReason: TerminationReason): AttemptOutcome {
    if (attempt.result) return attempt.result.outcome
    const outcome = attempt.finish(terminationReason, this.#context.clock.nowMs())
    this.#context.accounts.recordAttempt(this.lease, attempt.account, outcome)
    return outcome
  }

  settle(terminationReason: TerminationReason): void {
    if (this.isSettled) return
    this.state = 'finalizing'
    this.cancelWait?.()
    this.releaseBody?.()
    if (!this.request.complete) discardRemainingBody(this.request, this.#context.clock)
    const { attempt } = this
    for (const other of this.attempts) if (other !== attempt) other.relay.close()
    if (this.#getErrorCode(terminationReason)) attempt?.relay.close()
    attempt?.onCommit()
    if (attempt) this.finishAttempt(attempt, terminationReason)
    if (this.capture) void this.capture.finish().then((isIntact) => this.#recordRow(terminationReason, isIntact))
    else this.#recordRow(terminationReason, null)
  }

  /** Returns the error to send instead of the upstream response, or null. */
  #getErrorCode(terminationReason: TerminationReason): ErrorCode | null {
    if (terminationReason.kind === 'refused') return terminationReason.code
    if (terminationReason.kind !== 'failed') return null
    return terminationReason.code === 'drain-deadline' || !this.attempt?.relay.head ? terminationReason.code : null
  }

  #recordRow(terminationReason: TerminationReason, isCaptureIntact: boolean | null): void {
    const { clock, prices, requestTracker, ledger, log, onRow } = this.#context
    const nowMonotonicMs = clock.monotonicMs()
    const row = buildLedgerRow(this, prices.table, {
      terminationReason,
      latencyMs: nowMonotonicMs - this.#startedAtMonotonicMs,
      attemptMs: nowMonotonicMs - (this.attempt?.startedAtMonotonicMs ?? nowMonotonicMs),
      isCaptureIntact,
    })
    requestTracker.endRequest(this, row)
    onRow(row, this.request)
    const code = row.refusal_reason ?? row.failure_reason
    if (code !== null) {
      const cause = terminationReason.kind === 'failed' ? terminationReason.cause : undefined
      const message = row.status === 'refused' ? 'request refused' : 'request failed'
      log.warn({ request_id: row.request_id, key_id: row.key_id, code, cause }, message)
    }
    const errorCode = this.#getErrorCode(terminationReason)
    ledger.finishRequest(row, (isRecorded) => {
      if (errorCode)
        this.#sendFailure(errorCode, 'message' in terminationReason ? terminationReason.message : undefined)
      else if (!isRecorded) this.#sendFailure('ledger-unavailable')
      else this.attempt?.relay.releaseHeldChunks()
      this.#completeTask()
    })
  }

  #sendFailure(code: ErrorCode, message?: string): void {
    this.attempt?.relay.close()
    if (this.response.headersSent) this.response.destroy()
    else if (!this.response.destroyed) sendError(this.response, this.admission.api, code, message)
  }

  #completeTask(): void {
    if (--this.#pendingTaskCount === 0) this.#onComplete()
  }
}
