import type { RequestStatus } from '../../protocol/ledger.ts'
import type { Endpoint } from '../apis/api.ts'
import type { ResponseSummary } from '../metering/response-summary.ts'
import { type FailureCode, getErrorStatus, type RefusalCode } from './errors.ts'

const CLIENT_CLOSED_REQUEST = 499

/** Why a request ended. `cause` is a system error code, such as `ECONNRESET`. */
export type TerminationReason =
  | { kind: 'refused'; code: RefusalCode; message?: string }
  | { kind: 'completed' }
  | { kind: 'failed'; code: FailureCode; cause: string }
  | { kind: 'client-disconnected' }
  | { kind: 'key-aborted' }

export interface RequestOutcome {
  status: RequestStatus
  statusCode: number
  failure: string | null
}

/** `upstreamStatusCode` is null if the upstream sent no response headers. */
export function getRequestOutcome(
  terminationReason: TerminationReason,
  upstreamStatusCode: number | null,
  summary: ResponseSummary,
  endpoint: Endpoint,
): RequestOutcome {
  if (terminationReason.kind === 'refused')
    return { status: 'refused', statusCode: getErrorStatus(terminationReason.code), failure: null }
  if (terminationReason.kind === 'key-aborted')
    return { status: 'interrupted', statusCode: upstreamStatusCode ?? CLIENT_CLOSED_REQUEST, failure: 'key-aborted' }
  const statusCode =
    upstreamStatusCode ??
    (terminationReason.kind === 'failed' ? getErrorStatus(terminationReason.code) : CLIENT_CLOSED_REQUEST)
  const createErrorOutcome = (failure: string | null): RequestOutcome => ({
    status: 'upstream-error',
    statusCode,
    failure,
  })
  if (upstreamStatusCode !== null && upstreamStatusCode >= 400) return createErrorOutcome(null)
  // After a stream's terminal event, the state of the connection does not affect the outcome.
  if (summary.stream === 'failed') return createErrorOutcome('error-event')
  if (summary.stream !== 'stopped') {
    if (terminationReason.kind === 'client-disconnected') return { status: 'client-aborted', statusCode, failure: null }
    if (terminationReason.kind === 'failed') return createErrorOutcome(terminationReason.code)
    // Streams from other endpoints have no terminal event.
    if (summary.stream === 'started' || (summary.stream === 'empty' && endpoint === 'generation'))
      return createErrorOutcome('ended-early')
  }
  return { status: 'completed', statusCode, failure: null }
}
