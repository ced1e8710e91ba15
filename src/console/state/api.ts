import type { Clock } from '../../ports.ts'

export interface HttpRequest {
  method: 'GET' | 'POST' | 'PUT' | 'DELETE'
  path: string
  headers: Record<string, string>
  body?: string
  signal: AbortSignal
}

/** The console's I/O dependencies: `fetch` and timers in a browser, or those of a simulated host. */
export interface ConsolePorts {
  clock: Pick<Clock, 'nowMs' | 'setTimeout'>
  sendRequest(request: HttpRequest): Promise<{ status: number; text: string }>
}

export type ApiProblem =
  | { kind: 'lost'; detail: string }
  | { kind: 'refused'; status: number; code: string; detail: string; hint: string; actualRevision: number | null }

export type ApiResult<Data> = { ok: true; data: Data; text: string } | { ok: false; problem: ApiProblem }

export interface ApiRequest {
  method?: HttpRequest['method']
  path: string
  body?: unknown
  token?: string
  signal?: AbortSignal
}

/** Longer than a write's workspace lock timeout, so that the factory's error response arrives first. */
export const RESPONSE_TIMEOUT_MS = 15_000

/** Sends `apiRequest` once, without retries. Resolves within `RESPONSE_TIMEOUT_MS` and never rejects. */
export function callApi<Data>({ clock, sendRequest }: ConsolePorts, apiRequest: ApiRequest): Promise<ApiResult<Data>> {
  const { method = 'GET', path, body, token, signal } = apiRequest
  const headers = {
    ...(body !== undefined && { 'content-type': 'application/json' }),
    ...(token !== undefined && { authorization: `Bearer ${token}` }),
  }
  return new Promise((resolve) => {
    const abortController = new AbortController()
    const settleRequest = (result: ApiResult<Data>) => {
      cancelTimeout()
      resolve(result)
    }
    const cancelTimeout = clock.setTimeout(RESPONSE_TIMEOUT_MS, () => {
      settleRequest(createNoResponseResult(`The factory sent no response in ${RESPONSE_TIMEOUT_MS / 1000} seconds.`))
      abortController.abort()
    })
    signal?.addEventListener('abort', () => abortController.abort())
    sendRequest({ method, path, headers, body: JSON.stringify(body), signal: abortController.signal }).then(
      (response) => settleRequest(parseResponse(response)),
      () => settleRequest(createNoResponseResult('The factory could not be reached.')),
    )
  })
}

const createNoResponseResult = (detail: string) => ({ ok: false, problem: { kind: 'lost', detail } }) as const

function parseResponse<Data>({ status, text }: { status: number; text: string }): ApiResult<Data> {
  const body = parseObject(text)
  if (status >= 200 && status < 300) {
    return body
      ? { ok: true, data: body as Data, text }
      : createNoResponseResult('The response was not the JSON that the factory sends.')
  }
  const getStringField = (field: string, fallback: string) =>
    typeof body?.[field] === 'string' ? body[field] : fallback
  const problem: ApiProblem = {
    kind: 'refused',
    status,
    code: getStringField('code', `http-${status}`),
    detail: getStringField('detail', `The factory responded with status ${status}.`),
    hint: getStringField('hint', ''),
    actualRevision: typeof body?.actual_revision === 'number' ? body.actual_revision : null,
  }
  return { ok: false, problem }
}

function parseObject(text: string): Record<string, unknown> | null {
  try {
    const value = JSON.parse(text)
    return typeof value === 'object' ? value : null
  } catch {
    return null
  }
}

export type QueryParameters = Record<string, string | number | null | undefined | readonly string[]>

export function buildQueryString(query: QueryParameters): string {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values ?? []].flat().map((value) => [name, String(value)]),
  )
  return pairs.length === 0 ? '' : `?${new URLSearchParams(pairs)}`
}

export const buildApiPath = (route: string, query: QueryParameters = {}): string =>
  `/api/gateway/${route}${buildQueryString(query)}`

export const isStaleRevision = (problem: ApiProblem | null): boolean =>
  problem?.kind === 'refused' && problem.code === 'stale-revision'

/** Whether a write may have been applied, because the factory or the gateway behind it sent no response. */
export const isOutcomeUnknown = (problem: ApiProblem): boolean =>
  problem.kind === 'lost' || problem.code === 'gateway-unreachable'

export const isUnauthorized = (problem: ApiProblem | null): boolean =>
  problem?.kind === 'refused' && problem.status === 401
