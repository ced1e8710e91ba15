import type { IncomingMessage } from 'node:http'
import type * as z from 'zod'
import { createJsonResponse, type HttpResponse, parseJsonBody, readBody } from '../../io/http-server.ts'
import type { ControlError, ControlErrorCode } from '../../protocol/mint.ts'
import { redactText } from '../../protocol/secrets.ts'
import { truncateCodePoints } from '../../protocol/text.ts'

const STATUS_BY_ERROR_CODE: Record<ControlErrorCode, number> = {
  unauthenticated: 401,
  forbidden: 403,
  'not-found': 404,
  'method-not-allowed': 405,
  'stale-revision': 409,
  'mint-attempt-conflict': 409,
  'request-too-large': 413,
  'invalid-request': 422,
  'credential-shaped-value': 422,
  'governed-repo-requires-v2': 422,
  'account-not-configured': 422,
  'no-available-account': 422,
  'budget-exhausted': 422,
  'key-policy-refused': 422,
  'internal-error': 500,
  'mint-capacity-exhausted': 503,
  'storage-unavailable': 503,
}

/** Thrown by a route handler. The control plane sends its `response`. */
export class ControlApiError {
  readonly code: ControlErrorCode
  readonly response: HttpResponse

  constructor(
    code: ControlErrorCode,
    detail: string,
    headers?: Record<string, string>,
    fields?: Partial<ControlError>,
  ) {
    this.code = code
    this.response = createJsonResponse(
      { detail, code, ...fields } satisfies ControlError,
      STATUS_BY_ERROR_CODE[code],
      headers,
    )
  }
}

const MAX_DETAIL_LENGTH = 500

/** Parses `input` with `schema`, or throws a `ControlApiError` that names the invalid fields but never their values. */
export function parseRequestInput<Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> {
  const parsed = schema.safeParse(input)
  if (parsed.success) return parsed.data
  const problems = parsed.error.issues.map(({ path, message }) => [...path, message].join(': '))
  throw new ControlApiError('invalid-request', truncateCodePoints(redactText(problems.join('; ')), MAX_DETAIL_LENGTH))
}

/** Reads the JSON body of `incoming` and parses it with `schema`. */
export async function readRequestBody<Schema extends z.ZodType>(
  incoming: IncomingMessage,
  schema: Schema,
  { maxControlRequestBytes: maxBytes }: { maxControlRequestBytes: number },
): Promise<z.output<Schema>> {
  const body = await readBody(incoming, maxBytes)
  if (!body)
    throw new ControlApiError('request-too-large', `the body is over GATEWAY_MAX_CONTROL_REQUEST_BYTES (${maxBytes})`)
  const value = parseJsonBody(body)
  if (value === undefined) throw new ControlApiError('invalid-request', 'the body is not JSON in UTF-8')
  return parseRequestInput(schema, value)
}
