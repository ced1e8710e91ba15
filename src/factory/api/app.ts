import type { IncomingMessage, ServerResponse } from 'node:http'
import { createJsonResponse, createRouter, type HttpResponse, sendResponse } from '../../io/http-server.ts'
import type { Log } from '../../ports.ts'
import { Failure, getErrorCode } from '../../protocol/failure.ts'
import { redactText } from '../../protocol/secrets.ts'
import { readSettings } from '../settings/settings.ts'
import { toStorageError } from '../workspace/mutation-error.ts'
import { createBacktestRoutes } from './backtest-routes.ts'
import { createCanaryRoutes } from './canary-routes.ts'
import { createConsoleRoutes } from './console-routes.ts'
import { createEnforcementRoutes } from './enforcement-routes.ts'
import { ApiError, createApiError, wrapMutationError } from './errors.ts'
import { createPolicyRoutes } from './policy-routes.ts'
import { createRelayRoutes } from './relay-routes.ts'
import type { FactoryContext, Routes } from './request.ts'
import type { HealthResponse } from './wire.ts'
import { getWriteGate, isLoopbackHostHeader } from './write-gate.ts'

const SECURITY_HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; " +
    "form-action 'none'; base-uri 'none'; frame-ancestors 'none'",
  'x-frame-options': 'DENY',
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cross-origin-resource-policy': 'same-origin',
}

/** Returns the factory's request handler. Its promise never rejects. */
export function createFactoryApp(factory: FactoryContext, consoleDirectory?: string) {
  const { ports, dataRoot, accessConfig } = factory
  // The console's files are served even while hfroute.json is invalid, so that the console can show the error.
  const matchConsoleRoute = createRouter(createConsoleRoutes(ports.disk, consoleDirectory))
  const matchApiRoute = createRouter<Routes[keyof Routes]>({
    'GET /healthz': async ({ settings }) => {
      const write_gate = getWriteGate(accessConfig, settings)
      const data_root = write_gate === 'enabled' ? await ports.disk.realPath(dataRoot) : null
      return createJsonResponse({ status: 'ok', write_gate, data_root } satisfies HealthResponse)
    },
    ...createPolicyRoutes(factory),
    ...createBacktestRoutes(factory),
    ...createCanaryRoutes(factory),
    ...createEnforcementRoutes(factory),
    ...createRelayRoutes(factory),
  })

  async function routeRequest(incoming: IncomingMessage): Promise<HttpResponse> {
    const url = URL.parse(`http://server${incoming.url}`)
    if (!url) return createJsonResponse({ detail: 'malformed-request' }, 400)
    // Blocks DNS rebinding: a remote page whose hostname resolves to 127.0.0.1 would share the console's origin.
    if (accessConfig.boundToLoopback && !isLoopbackHostHeader(incoming.headers.host))
      throw createApiError('host-not-loopback')
    const path = url.pathname.replace(/(?<=.)\/$/, '')
    const request = { incoming, query: url.searchParams }
    const consoleMatch = matchConsoleRoute(incoming.method, path)
    if (consoleMatch?.route) return consoleMatch.route({ ...request, params: consoleMatch.params })
    if (path !== '/healthz' && !/^\/api(?:\/|$)/.test(path)) throw createApiError('not-found')
    const settings = await readSettings(ports.disk, dataRoot)
    const match = matchApiRoute(incoming.method, path)
    if (!match?.route) throw createApiError('not-found')
    return match.route({ ...request, params: match.params, settings })
  }

  return async (incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> => {
    const response = await routeRequest(incoming).catch((error: Error) =>
      toErrorResponse(error instanceof ApiError ? error : toApiError(error, ports.log)),
    )
    sendResponse(outgoing, { ...response, headers: { ...SECURITY_HEADERS, ...response.headers } })
  }
}

function toApiError(error: Error, log: Log): ApiError {
  // A `Failure` is thrown only while reading or editing hfroute.json.
  if (error instanceof Failure) return createApiError('settings-invalid', error.message, error.hint)
  const storageError = toStorageError(error, 'the request was not completed')
  log.error({ code: getErrorCode(error), error: redactText(String(error.stack)) }, 'request failed')
  return storageError ? wrapMutationError(storageError) : createApiError('internal-error')
}

const toErrorResponse = ({ status, body }: ApiError): HttpResponse =>
  createJsonResponse(body, status, status === 401 ? { 'www-authenticate': 'Bearer' } : {})
