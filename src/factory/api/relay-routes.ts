import * as z from 'zod'
import { createJsonResponse } from '../../io/http-server.ts'
import { type ControlRequest, createGatewayClient, describeGatewayError, type GatewayError } from '../gateway-client.ts'
import { type ApiError, createApiError } from './errors.ts'
import { authorizeWrite, type FactoryContext, parseRequestBody, type RequestContext, type Routes } from './request.ts'
import type { RelayResponse, RelayResponses } from './wire.ts'
import { getOperatorId } from './write-gate.ts'

/** The control API version of each relayed view. */
const VIEW_VERSIONS: Record<keyof RelayResponses, number> = {
  accounts: 2,
  'routes/active': 2,
  'routes/recent': 2,
  spend: 2,
  'governed-repos': 2,
  budgets: 3,
  audit: 3,
}

/** A report may scan the ledger. This is shorter than the console's own timeout, so that it can show the cause. */
const SPEND_TIMEOUT_MS = 14_000

/** Covers budget, account and key ids, and excludes every character that could change the gateway's path. */
const ID_PATTERN = /^[A-Za-z0-9][\w.-]{0,63}$/

// The gateway validates the fields.
const writeBodySchema = z.record(z.string(), z.unknown())

/** Relays the gateway's views and operator writes, so that the browser never needs the control token. */
export function createRelayRoutes(factory: FactoryContext): Routes {
  const { env, ports } = factory
  const createClient = ({ settings }: RequestContext) =>
    createGatewayClient({ baseUrl: settings.gateway_base_url, env, ports })

  const createViewRelay = (view: string, version: number) => async (context: RequestContext) => {
    const client = createClient(context)
    const response = await client.sendAsFactory({
      method: 'GET',
      path: `/control/v${version}/${view}`,
      query: getQueryParameters(context),
      timeoutMs: view === 'spend' ? SPEND_TIMEOUT_MS : undefined,
      // The gateway stops scanning the ledger when the request is aborted.
      signal: context.incoming.signal,
    })
    if (response.source_state === 'available')
      return createJsonResponse({ available: true, ...response } satisfies RelayResponse<unknown>)
    const { cause: detail, hint } = describeGatewayError(response, client.baseUrl)
    const { source_state, code } = response
    const body: RelayResponse<unknown> = { available: false, source_state, code, data: null, detail, hint }
    return createJsonResponse(body)
  }

  const createWriteRelay =
    (method: 'PUT' | 'DELETE', pattern: string, fixedQuery?: ControlRequest['query']) =>
    async (context: RequestContext) => {
      authorizeWrite(factory, context, null)
      const { id = '' } = context.params
      if (!ID_PATTERN.test(id))
        throw createApiError('invalid-request', 'the id in the path is not valid', 'use 1 to 64 of a-z 0-9 . _ -')
      const body = method === 'PUT' ? await parseRequestBody(context, writeBodySchema) : undefined
      const client = createClient(context)
      const query = fixedQuery ?? getQueryParameters(context)
      const path = pattern.replace(':id', id)
      const response = await client.sendControlRequest({ access: 'write', method, path, query, body })
      if (response.source_state !== 'available') throw toWriteError(response, client.baseUrl)
      ports.log.info({ method, route: pattern, actor: getOperatorId(env) }, 'relayed an operator write')
      return createJsonResponse(response.data)
    }

  return {
    ...Object.fromEntries(
      Object.entries(VIEW_VERSIONS).map(([view, version]) => [
        `GET /api/gateway/${view}`,
        createViewRelay(view, version),
      ]),
    ),
    'PUT /api/gateway/budgets/:id': createWriteRelay('PUT', '/control/v3/budgets/:id'),
    'DELETE /api/gateway/budgets/:id': createWriteRelay('DELETE', '/control/v3/budgets/:id'),
    'PUT /api/gateway/accounts/:id/state': createWriteRelay('PUT', '/control/v3/accounts/:id/state'),
    'DELETE /api/gateway/keys/:id': createWriteRelay('DELETE', '/control/v1/keys/:id', { abort: true }),
  }
}

// Reversed, so that the first of a repeated parameter takes precedence.
const getQueryParameters = ({ query }: RequestContext) => Object.fromEntries([...query].reverse())

/** A token that the gateway rejects maps to 502, because 401 would imply that the caller's token is wrong. */
function toWriteError(error: GatewayError, baseUrl: string): ApiError {
  const { cause, hint } = describeGatewayError(error, baseUrl, 'write')
  if (error.source_state !== 'invalid') return createApiError('gateway-unreachable', cause)
  if (error.code === 'stale-revision') return createApiError('stale-revision', error.detail)
  if (error.status === 404) return createApiError('not-found', error.detail, 'list them again, and choose another id')
  if (error.status === 413 || error.status === 422) return createApiError('invalid-request', cause, hint)
  return createApiError('gateway-refused', cause, hint)
}
