import type { ServerResponse } from 'node:http'
import type { Cancel } from '../../ports.ts'
import type { AttemptOutcome, ConfiguredAccount } from '../accounts/types.ts'
import type { Api, Endpoint } from '../apis/api.ts'
import { classifyUpstreamError } from '../apis/upstream-errors.ts'
import type { Capture } from '../ledger/capture.ts'
import type { ResponseSummary } from '../metering/response-summary.ts'
import { Relay, type RelayOwner } from './relay.ts'
import { getRequestOutcome, type TerminationReason } from './termination.ts'

export interface AttemptOptions {
  api: Api
  endpoint: Endpoint
  response: ServerResponse
  account: ConfiguredAccount
  releaseSlot: Cancel
  canFailOver: boolean
  hasUsageEdit: boolean
  capture: Capture | null
  startedAtMonotonicMs: number
  /** Called when the client is about to receive the first byte of this attempt's response. */
  onCommit(): void
  /** Called when the upstream completes or fails this attempt. */
  onEnd(attempt: Attempt, terminationReason: TerminationReason): void
}

/** One request to one account, from its dispatch to the end of its response. */
export class Attempt implements RelayOwner {
  readonly account: ConfiguredAccount
  readonly response: ServerResponse
  readonly summary: ResponseSummary
  readonly relay: Relay
  readonly canFailOver: boolean
  readonly hasUsageEdit: boolean
  readonly startedAtMonotonicMs: number
  /** Set by `finish`. */
  result: { terminationReason: TerminationReason; outcome: AttemptOutcome } | null = null
  readonly #options: AttemptOptions
  /** Response bytes that are captured only if the client receives this attempt's response. */
  readonly #uncapturedChunks: Buffer[] = []
  #isCommitted = false

  constructor(options: AttemptOptions) {
    this.#options = options
    this.account = options.account
    this.response = options.response
    this.canFailOver = options.canFailOver
    this.hasUsageEdit = options.hasUsageEdit
    this.startedAtMonotonicMs = options.startedAtMonotonicMs
    this.summary = options.api.createResponseSummary()
    this.relay = new Relay(this)
  }

  /** Whether the provider cannot have billed this attempt, regardless of its response body. */
  get isUnbilled(): boolean {
    return !this.relay.hasSentRequest || (this.relay.statusCode ?? 0) >= 300
  }

  onCommit(): void {
    if (this.#isCommitted) return
    this.#isCommitted = true
    for (const bytes of this.#uncapturedChunks.splice(0)) this.onResponseBytes(bytes)
    this.#options.onCommit()
  }

  onResponseBytes(bytes: Buffer): void {
    const { capture } = this.#options
    if (this.#isCommitted) capture?.write('response', bytes)
    else if (capture) this.#uncapturedChunks.push(bytes)
  }

  onRelayEnd(terminationReason: TerminationReason): void {
    this.#options.onEnd(this, terminationReason)
  }

  /** Completes `summary` and releases the account's slot. Returns what the attempt shows about the account's health. */
  finish(terminationReason: TerminationReason, nowMs: number): AttemptOutcome {
    this.relay.reader?.finish(terminationReason.kind === 'completed')
    this.result = { terminationReason, outcome: this.#getOutcome(terminationReason, nowMs) }
    this.#options.releaseSlot()
    return this.result.outcome
  }

  #getOutcome(terminationReason: TerminationReason, nowMs: number): AttemptOutcome {
    const { summary, relay } = this
    const { statusCode } = relay
    const { endpoint } = this.#options
    if (statusCode !== null && (statusCode >= 400 || summary.stream === 'failed')) {
      const cause = classifyUpstreamError(statusCode, summary.error) ?? (statusCode >= 500 ? 'invalid_response' : null)
      if (cause === null) return { kind: 'neutral' }
      return { kind: 'error', cause, statusCode, retryAfterMs: parseRetryAfterMs(relay.head?.retryAfter, nowMs) }
    }
    const { status, failure } = getRequestOutcome(terminationReason, statusCode, summary, endpoint)
    if (status === 'completed') {
      if (endpoint !== 'generation') return { kind: 'neutral' }
      const isInvalid = summary.isInvalid || (statusCode ?? 0) >= 300
      return isInvalid ? { kind: 'error', cause: 'invalid_response', statusCode } : { kind: 'success' }
    }
    if (status !== 'upstream-error' || failure === 'drain-deadline') return { kind: 'aborted' }
    return { kind: 'error', cause: failure === 'ended-early' ? 'invalid_response' : 'unavailable', statusCode }
  }
}

/** `header` is a number of seconds or an HTTP date. */
function parseRetryAfterMs(header: string | null | undefined, nowMs: number): number | null {
  if (!header) return null
  const delayMs = /^\s*[\d.]+\s*$/.test(header) ? Number(header) * 1000 : Date.parse(header) - nowMs
  return delayMs >= 0 ? delayMs : null
}
