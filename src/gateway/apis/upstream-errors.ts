import type { FailoverCause } from '../../protocol/account.ts'
import type { Json } from '../metering/response-summary.ts'

/** Values of `error.type`, `error.code` and `error.details.error_code`. The numeric codes are z.ai's. */
const CAUSES_BY_CODE = new Map<string, FailoverCause>(
  Object.entries({
    credit_exhausted: [
      ...['billing_error', 'organization_on_hold', 'enforced_spend_limit_reached', 'contract_spend_limit_reached'],
      ...['insufficient_quota', '1113', '1308', '1310', '1316', '1317', '1318', '1319', '1320', '1321'],
    ],
    unavailable: ['1305'],
  }).flatMap(([cause, codes]) => codes.map((code) => [code, cause as FailoverCause])),
)
/** Anchored near the start, because a validation error can quote the request later in its message. */
const CREDIT_MESSAGE_PATTERN = /^[\w ]{0,24}(?:credit balance is too low|specified (?:workspace )?API usage limits)/i
const UNAVAILABLE_STATUSES = [401, 403, 500, 503, 529]
const RATE_LIMIT_CODES = ['rate_limit_error', 'rate_limit_exceeded', 'slow_down', '1302']
const CLIENT_ERROR_CODES = ['invalid_request_error', 'invalid_prompt', 'context_length_exceeded']

const listErrorCodes = (error: Json): string[] =>
  [error?.details?.error_code, error?.code, error?.type].map((code) => (typeof code === 'object' ? '' : String(code)))

/**
 * Returns the cause of an upstream error, or null if it is not one of the account's. The provider determines the codes
 * and any provider may serve any API, so all APIs share this function.
 *
 * @param statusCode Below 400 for an error that was reported inside a successful response.
 * @param error The `error` member of the response body or event.
 */
export function classifyUpstreamError(statusCode: number, error: Json): FailoverCause | null {
  const codes = listErrorCodes(error)
  const cause = codes.map((code) => CAUSES_BY_CODE.get(code)).find(Boolean)
  if (cause) return cause
  const hasCreditMessage = typeof error?.message === 'string' && CREDIT_MESSAGE_PATTERN.test(error.message)
  if (statusCode === 402 || hasCreditMessage) return 'credit_exhausted'
  if (statusCode === 429) return 'rate_limited'
  if (statusCode >= 400) return UNAVAILABLE_STATUSES.includes(statusCode) ? 'unavailable' : null
  if (codes.some((code) => RATE_LIMIT_CODES.includes(code))) return 'rate_limited'
  return codes.some((code) => CLIENT_ERROR_CODES.includes(code)) ? null : 'unavailable'
}
