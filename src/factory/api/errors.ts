import { redactValue } from '../../protocol/secrets.ts'
import { getHttpStatus, type MutationError } from '../workspace/mutation-error.ts'
import type { ErrorCode, ErrorResponse, MutationErrorCode } from './wire.ts'

const ERRORS = {
  'workspace-disabled': [
    403,
    'policy edits are disabled',
    'set gateway_policy_workspace_enabled to true in hfroute.json',
  ],
  'dashboard-not-loopback': [
    403,
    'the factory is not bound to a loopback address, so writes are disabled',
    'set dashboard_host to 127.0.0.1 in hfroute.json, and restart the factory',
  ],
  'no-operator-identity': [
    403,
    'the factory was started with no operator token, so it is read-only',
    'export HYDRAFLOW_OPERATOR_TOKEN, and restart the factory',
  ],
  'unauthenticated-operator': [
    401,
    'the operator token is missing or wrong',
    "send the factory's HYDRAFLOW_OPERATOR_TOKEN as a bearer token",
  ],
  'host-not-loopback': [403, 'the Host header is not a loopback name', 'address the factory as localhost or 127.0.0.1'],
  'repo-required': [400, 'the repo query parameter is required', 'add ?repo=owner/repo'],
  'aggregate-is-read-only': [400, 'repo=__all__ is supported only by GET /api/gateway/policies', 'name one repository'],
  'unknown-repo': [404, 'hfroute.json has no such repository', 'add it with `hfroute init <owner/repo>`'],
  'invalid-request': [422, 'the body is not JSON', 'send one JSON object, in UTF-8'],
  'request-too-large': [413, 'the body is over 256 KB', 'split the policy into several'],
  'settings-invalid': [503, 'hfroute.json cannot be read', 'run `hfroute doctor`'],
  'decision-not-found': [404, 'the shadow log has no such decision', 'it is recorded only while shadow is on'],
  'stale-revision': [409, 'the gateway has a newer revision', 'read the view again, then repeat the change'],
  'gateway-refused': [502, 'the gateway refused the write', 'run `hfroute doctor`'],
  'gateway-unreachable': [
    504,
    'the gateway sent no response',
    'check that `hfroute gateway` is running, and whether the change was applied before you repeat it',
  ],
  'not-found': [404, 'there is no such route', 'docs/factory-http.md lists the routes'],
  'internal-error': [500, 'internal error in the factory', 'this is a bug in hfroute; please report it'],
} as const satisfies Record<
  Exclude<ErrorCode, MutationErrorCode> | 'stale-revision',
  readonly [status: number, detail: string, hint: string]
>

/** Thrown by a route handler to send an error response. The constructor redacts secrets from `body`. */
export class ApiError extends Error {
  readonly status: number
  readonly body: ErrorResponse

  constructor(status: number, body: ErrorResponse) {
    super(body.code)
    this.status = status
    this.body = redactValue(body)
  }
}

export function createApiError(code: keyof typeof ERRORS, detail?: string, hint?: string): ApiError {
  const [status, defaultDetail, defaultHint] = ERRORS[code]
  const body = { code, detail: detail ?? defaultDetail, hint: hint ?? defaultHint, actual_revision: null, issues: [] }
  return new ApiError(status, body)
}

export const wrapMutationError = (mutationError: MutationError): ApiError =>
  new ApiError(getHttpStatus(mutationError), mutationError)
