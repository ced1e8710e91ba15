import type { ServerResponse } from 'node:http'
import type { Api } from '../apis/api.ts'

const ERROR_TYPES = {
  400: 'invalid_request_error',
  401: 'authentication_error',
  402: 'billing_error',
  403: 'permission_error',
  408: 'timeout_error',
  409: 'conflict_error',
  413: 'request_too_large',
  426: 'invalid_request_error',
  429: 'rate_limit_error',
  500: 'api_error',
  502: 'api_error',
  503: 'api_error',
  504: 'timeout_error',
} as const

/**
 * `final` errors are not retryable. Without `x-should-retry: false`, Claude Code retries silently for minutes. Codex and
 * opencode ignore that header, and `retry-after: 0` makes them exhaust their retries at once.
 */
type ErrorDefinition = readonly [status: keyof typeof ERROR_TYPES, retryMode: 'final' | 'retry', message: string]

/** Errors for which the upstream received no complete request. Messages are constants, so none can contain a prompt. */
const REFUSALS = {
  'invalid-key': [401, 'final', 'The gateway key is missing, unknown, expired or revoked.'],
  'unbound-governed-key': [403, 'final', 'This repository is governed, and this key is not bound to a route.'],
  'unsupported-request-path': [403, 'final', 'This key may only call the metered endpoints of its API.'],
  'websocket-not-supported': [426, 'final', 'The gateway does not proxy WebSockets. Use HTTP.'],
  'invalid-request-path': [400, 'final', 'The path must start with a slash and have no dot segment.'],
  'unsupported-content-type': [409, 'final', 'This key must send uncompressed application/json, in UTF-8.'],
  'body-not-json-object': [409, 'final', 'The body is not one strict JSON object.'],
  'duplicate-json-key': [409, 'final', 'The body repeats a key within one JSON object.'],
  'missing-model-key': [409, 'final', 'The body has no model field.'],
  'model-not-bound': [409, 'final', 'The body names a model that this key is not bound to.'],
  'model-not-allowed': [409, 'final', 'The body names a model that the account of this key does not serve.'],
  'unsupported-request-field': [409, 'final', 'The gateway cannot meter background, conversation or billing_policy.'],
  'budget-exhausted': [402, 'final', 'A budget is exhausted.'],
  'budget-wait-timeout': [429, 'retry', 'The request waited too long for a budget, rate or concurrency limit.'],
  'request-too-large': [413, 'final', 'The body is larger than GATEWAY_MAX_REQUEST_BYTES.'],
  'json-too-deep': [413, 'final', 'The body is nested more than 512 deep.'],
  'too-many-json-keys': [413, 'final', 'The body has more than 1,000,000 keys.'],
  'json-key-too-long': [413, 'final', 'The body has a key longer than 65,536 bytes.'],
  'upload-too-slow': [408, 'retry', 'The body did not arrive within GATEWAY_UPLOAD_TIMEOUT_SECONDS.'],
  'gateway-busy': [
    503,
    'retry',
    'Buffered request bodies exceed GATEWAY_MAX_BUFFERED_BYTES, or the share of this key.',
  ],
  'account-not-configured': [503, 'final', 'The gateway no longer has a credential for the account of this key.'],
  'account-disabled': [503, 'final', 'An operator has disabled the account of this key.'],
  'account-not-allowed': [403, 'final', 'The account of this key no longer serves its repository or API.'],
  'ledger-unavailable': [503, 'retry', 'The ledger cannot be written, so no request is forwarded.'],
  'storage-unavailable': [503, 'retry', 'The key store cannot be reached.'],
  'gateway-stopping': [503, 'retry', 'The gateway is shutting down.'],
} as const satisfies Record<string, ErrorDefinition>

/** Errors for which the request may have reached the upstream. */
const FAILURES = {
  'upstream-unreachable': [502, 'retry', 'The connection to the provider failed.'],
  'upstream-timeout': [504, 'retry', 'The provider sent no data for GATEWAY_UPSTREAM_TIMEOUT_SECONDS.'],
  'upstream-connect-timeout': [504, 'retry', 'The provider did not accept a connection within 10 seconds.'],
  'drain-deadline': [503, 'retry', 'The gateway shut down, after waiting GATEWAY_DRAIN_SECONDS.'],
} as const satisfies Record<string, ErrorDefinition>

export type RefusalCode = keyof typeof REFUSALS
export type FailureCode = keyof typeof FAILURES
export type ErrorCode = RefusalCode | FailureCode

const ERROR_DEFINITIONS: Record<ErrorCode, ErrorDefinition> = { ...REFUSALS, ...FAILURES }

export const getErrorStatus = (code: ErrorCode): number => ERROR_DEFINITIONS[code][0]

/**
 * Sends `code` in the error envelope of `api`, with the code repeated in `detail`.
 * @param message Replaces the default message of `code`.
 */
export function sendError(response: ServerResponse, api: Api, code: ErrorCode, message?: string): void {
  const [status, retryMode, defaultMessage] = ERROR_DEFINITIONS[code]
  const envelope = api.formatError({
    type: ERROR_TYPES[status],
    code,
    message: `${code}: ${message ?? defaultMessage}`,
  })
  const body = JSON.stringify({ ...envelope, detail: code })
  const headers = ['content-type', 'application/json', 'content-length', String(Buffer.byteLength(body))]
  if (retryMode === 'final') headers.push('x-should-retry', 'false', 'retry-after', '0')
  else if (status === 503 || status === 429) headers.push('retry-after', '1')
  if (code === 'upload-too-slow' || code === 'gateway-stopping') headers.push('connection', 'close')
  response.writeHead(status, headers).end(body)
}
