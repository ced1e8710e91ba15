import type { IncomingMessage, ServerResponse } from 'node:http'
import {
  createRouter,
  type HttpRequest,
  type HttpResponse,
  type RouteMatch,
  type RouteTable,
  sendResponse,
} from '../../io/http-server.ts'
import { StoreUnavailable } from '../../io/outage.ts'
import { getErrorCode } from '../../protocol/failure.ts'
import { StaleRevision } from '../operator/types.ts'
import { discardRemainingBody } from '../proxy/upload.ts'
import { assertPermission, createAuthenticator, type Permission } from './authorization.ts'
import type { GatewayContext } from './context.ts'
import { ControlApiError } from './response.ts'

export interface RouteRequest extends HttpRequest {
  /** The caller's name for audit entries. */
  actor: string
}

export interface Route {
  access: 'public' | Permission
  handle(request: RouteRequest): Promise<HttpResponse>
}

export type Routes = RouteTable<Route>

/** Returns false, without responding, if `request` belongs to the data plane. */
export type ControlPlane = (request: IncomingMessage, response: ServerResponse) => boolean

const CONTROL_PATH_PATTERN = /^\/(?:control\/|healthz|metrics)/

export function createControlPlane(routes: Routes, { settings, ports, metrics }: GatewayContext): ControlPlane {
  const authenticateCaller = createAuthenticator(settings)
  const { clock, log } = ports
  const matchRoute = createRouter(routes)

  function dispatchRequest({ route, routesByMethod }: RouteMatch<Route>, request: HttpRequest): Promise<HttpResponse> {
    const isPublic = (route ?? routesByMethod.get('GET'))?.access === 'public'
    const caller = isPublic ? null : authenticateCaller(request.incoming.headers.authorization)
    if (!route) {
      const allow = [...routesByMethod.keys()].join(', ')
      throw new ControlApiError('method-not-allowed', `use ${allow}`, { allow })
    }
    if (caller) assertPermission(caller, route.access as Permission)
    return route.handle({ ...request, actor: caller?.actor ?? 'anonymous' })
  }

  function toControlApiError(error: unknown, path: string): ControlApiError {
    if (error instanceof ControlApiError) return error
    if (error instanceof StaleRevision)
      return new ControlApiError('stale-revision', error.message, undefined, { actual_revision: error.actualRevision })
    if (error instanceof StoreUnavailable) return new ControlApiError('storage-unavailable', error.message)
    log.error({ path, code: getErrorCode(error), kind: (error as Error | null)?.name }, 'a control request failed')
    return new ControlApiError('internal-error', 'internal gateway error; see the gateway log')
  }

  async function handleRoute(match: RouteMatch<Route>, request: HttpRequest, outgoing: ServerResponse): Promise<void> {
    let response: HttpResponse
    try {
      response = await dispatchRequest(match, request)
    } catch (error) {
      if (outgoing.destroyed) return
      const apiError = toControlApiError(error, match.pattern)
      log.warn({ path: match.pattern, code: apiError.code }, 'refused a control request')
      metrics.countControlRefusal(apiError.code)
      response = apiError.response
    }
    sendResponse(outgoing, response)
    if (!request.incoming.complete) discardRemainingBody(request.incoming, clock)
  }

  return (incoming, outgoing) => {
    const { method, url = '' } = incoming
    if (!CONTROL_PATH_PATTERN.test(url)) return false
    const queryIndex = url.includes('?') ? url.indexOf('?') : url.length
    const match = matchRoute(method, url.slice(0, queryIndex))
    if (!match) return false
    const query = new URLSearchParams(url.slice(queryIndex))
    void handleRoute(match, { incoming, params: match.params, query }, outgoing)
    return true
  }
}
