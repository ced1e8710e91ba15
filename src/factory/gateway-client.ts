import { sendHttpRequest } from '../io/http-client.ts'
import type { Env, Ports } from '../ports.ts'
import { getErrorCode } from '../protocol/failure.ts'
import type { MintV1Input, MintV1Response, MintV2Response, MintV3Input, RevokeResponse } from '../protocol/mint.ts'
import { redactText } from '../protocol/secrets.ts'
import { truncateCodePoints } from '../protocol/text.ts'
import type {
  AccountsView,
  ActiveRoutesView,
  GovernedReposView,
  HealthView,
  RecentRoutesView,
} from '../protocol/views.ts'

export const CONTROL_TOKEN_VARIABLE = 'HYDRAFLOW_GATEWAY_CONTROL_TOKEN'

const OPERATOR_TOKEN_VARIABLE = 'HYDRAFLOW_OPERATOR_TOKEN'

/**
 * The variables whose tokens allow each kind of request, in order of preference. A revocation prefers the operator
 * token, so that the audit log names the operator.
 */
const TOKEN_VARIABLES = {
  mint: [CONTROL_TOKEN_VARIABLE],
  read: [CONTROL_TOKEN_VARIABLE, OPERATOR_TOKEN_VARIABLE, 'GATEWAY_READ_TOKEN'],
  write: [OPERATOR_TOKEN_VARIABLE],
  revoke: [OPERATOR_TOKEN_VARIABLE, CONTROL_TOKEN_VARIABLE],
}
export type ControlAccess = keyof typeof TOKEN_VARIABLES

const MINT_TIMEOUT_MS = 10_000
const REQUEST_TIMEOUT_MS = 5000
const MAX_DETAIL_LENGTH = 500
const REASON_CODE_PATTERN = /^[a-z][a-z0-9-]{0,63}(?=$|:)/

/** Why a request returned no data. `code` is a system error code or a reason code, never other response text. */
export type GatewayError =
  | { source_state: 'not-configured'; code: 'no-control-token' | 'no-operator-token' }
  | { source_state: 'unreachable'; code: string }
  /** Only `sendControlRequest` sets `detail`: the gateway's explanation, with secrets redacted. */
  | { source_state: 'invalid'; code: string; status: number; detail?: string }

export type GatewayResponse<Data> = { source_state: 'available'; data: Data } | GatewayError

export type GatewayClient = ReturnType<typeof createGatewayClient>
export type QueryParameters = Record<string, string | number | boolean | undefined>

export interface ControlRequest {
  access: ControlAccess
  method: string
  path: string
  query?: QueryParameters
  body?: object
  timeoutMs?: number
  signal?: AbortSignal
}

/** Creates the client for the gateway's control API. Its methods never throw and never retry. */
export function createGatewayClient(config: { baseUrl: string; env: Env; ports: Pick<Ports, 'network' | 'clock'> }) {
  /** `token` is null for `/healthz`, which is public and has a body with status 503 too. */
  async function sendWithToken<Data>(
    token: string | null,
    { method, path, query = {}, body, timeoutMs = REQUEST_TIMEOUT_MS, signal }: Omit<ControlRequest, 'access'>,
  ): Promise<GatewayResponse<Data>> {
    if (token && !/^[\x20-\x7e]+$/.test(token)) return { source_state: 'invalid', code: 'unauthenticated', status: 401 }
    try {
      const url = new URL(config.baseUrl.replace(/\/+$/, '') + path)
      for (const [name, value] of Object.entries(query))
        if (value !== undefined) url.searchParams.set(name, String(value))
      const headers = {
        ...(token && { authorization: `Bearer ${token}` }),
        ...(body && { 'content-type': 'application/json' }),
      }
      const options = { method, url, headers, body: body && JSON.stringify(body), timeoutMs, signal }
      const { status, text } = await sendHttpRequest(config.ports, options)
      const data = tryParseJsonObject(text)
      if (data && (status < 300 || (!token && status === 503))) return { source_state: 'available', data: data as Data }
      const code =
        status === 401
          ? 'unauthenticated'
          : parseReasonCode(data?.code, status < 300 ? 'malformed-reply' : `http-${status}`)
      const detail = token && typeof data?.detail === 'string' ? redactText(data.detail.replaceAll(token, '…')) : ''
      return { source_state: 'invalid', code, status, detail: truncateCodePoints(detail, MAX_DETAIL_LENGTH) }
    } catch (error) {
      return { source_state: 'unreachable', code: getErrorCode(error) }
    }
  }

  /** Sends `request` with each token that allows `request.access`, until the gateway recognizes one. */
  async function sendControlRequest<Data>(request: ControlRequest): Promise<GatewayResponse<Data>> {
    const code = request.access === 'write' ? 'no-operator-token' : 'no-control-token'
    let response: GatewayResponse<Data> = { source_state: 'not-configured', code }
    for (const token of TOKEN_VARIABLES[request.access].flatMap((name) => config.env[name]?.trim() || [])) {
      response = await sendWithToken<Data>(token, request)
      if (response.source_state !== 'invalid' || response.status !== 401) break
    }
    return response
  }

  /** Sends a request with the control token. The result is safe to relay and log, because it has no `detail`. */
  const sendAsFactory = <Data>(request: Omit<ControlRequest, 'access'>) =>
    sendControlRequest<Data>({ ...request, access: 'mint' }).then(omitDetail)

  /** Reads any view under `/control/v2/`, such as `spend`. */
  const readView = <Data>(view: string, query?: QueryParameters, timeoutMs?: number) =>
    sendAsFactory<Data>({ method: 'GET', path: `/control/v2/${view}`, query, timeoutMs })

  const mintKey = <Data>(version: number, body: object) =>
    sendAsFactory<Data>({ method: 'POST', path: `/control/v${version}/keys`, body, timeoutMs: MINT_TIMEOUT_MS })

  return {
    baseUrl: config.baseUrl,
    sendControlRequest,
    sendAsFactory,
    readView,
    mintUnboundKey: (request: MintV1Input) => mintKey<MintV1Response>(1, request),
    mintBoundKey: (version: 2 | 3, request: MintV3Input) => mintKey<MintV2Response>(version, request),
    revokeKey: (keyId: string) =>
      sendAsFactory<RevokeResponse>({ method: 'DELETE', path: `/control/v1/keys/${encodeURIComponent(keyId)}` }),
    getHealth: () => sendWithToken<HealthView>(null, { method: 'GET', path: '/healthz' }).then(omitDetail),
    getAccounts: (query?: QueryParameters) => readView<AccountsView>('accounts', query),
    getActiveRoutes: (query?: QueryParameters) => readView<ActiveRoutesView>('routes/active', query),
    getRecentRoutes: (query?: QueryParameters) => readView<RecentRoutesView>('routes/recent', query),
    async getGovernedRepositories(timeoutMs?: number): Promise<GatewayResponse<GovernedReposView>> {
      const response = await readView<GovernedReposView>('governed-repos', {}, timeoutMs)
      if (response.source_state !== 'available') return response
      const isWellFormed = Array.isArray(response.data.repos) && Number.isInteger(response.data.max_key_ttl_seconds)
      return isWellFormed ? response : { source_state: 'invalid', code: 'malformed-reply', status: 200 }
    },
  }
}

/** Returns the reason code that `text` starts with, or `fallback`. The remainder is dropped: it may quote a secret. */
export const parseReasonCode = (text: unknown, fallback: string): string =>
  (typeof text === 'string' && REASON_CODE_PATTERN.exec(text)?.[0]) || fallback

function omitDetail<Data>(response: GatewayResponse<Data>): GatewayResponse<Data> {
  if (response.source_state !== 'invalid') return response
  return { source_state: 'invalid', code: response.code, status: response.status }
}

/** Formats `error`, the result of a request with `access`, as a cause and a hint for a `Failure` or a report. */
export function describeGatewayError(
  error: GatewayError,
  baseUrl: string,
  access: ControlAccess = 'mint',
): { cause: string; hint: string } {
  const [tokenKind, variable, gatewayVariable] =
    access === 'write'
      ? ['operator', OPERATOR_TOKEN_VARIABLE, 'GATEWAY_OPERATOR_TOKEN']
      : ['control', CONTROL_TOKEN_VARIABLE, 'GATEWAY_CONTROL_TOKEN']
  if (error.source_state === 'not-configured')
    return { cause: `${variable} is not set`, hint: `export it with the value of the gateway's ${gatewayVariable}` }
  if (error.source_state === 'unreachable')
    return {
      cause: `the gateway at ${baseUrl} did not answer (${error.code})`,
      hint: 'start it with `hfroute gateway`, or correct gateway_base_url in hfroute.json',
    }
  if (error.status === 401 || error.status === 403)
    return {
      cause: `the gateway at ${baseUrl} does not accept the ${tokenKind} token`,
      hint: `set ${variable} to the value of the gateway's ${gatewayVariable}`,
    }
  if (error.detail && error.status < 500)
    return { cause: `${error.detail} (${error.code})`, hint: 'nothing was changed; correct it and try again' }
  return {
    cause: `the gateway at ${baseUrl} answered ${error.status} (${error.code})${error.detail ? `: ${error.detail}` : ''}`,
    hint: "run `hfroute doctor`, and see the gateway's log",
  }
}

function tryParseJsonObject(text: string): Record<string, unknown> | null {
  try {
    const value = JSON.parse(text)
    return typeof value === 'object' && !Array.isArray(value) ? value : null
  } catch {
    return null
  }
}
