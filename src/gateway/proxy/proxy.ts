import type { IncomingMessage, ServerOptions, ServerResponse } from 'node:http'
import { withTimeout } from '../../io/time.ts'
import type { Ports } from '../../ports.ts'
import { DEFAULT_API } from '../../protocol/api.ts'
import type { AccountRouter } from '../accounts/types.ts'
import { openUpstreamDispatcher } from '../accounts/upstreams.ts'
import { matchEndpoint } from '../apis/index.ts'
import { authenticateToken, getLeaseApi, type Lease, type LeaseFinder } from '../keys/store.ts'
import { openBodyStore } from '../ledger/capture.ts'
import type { RequestTracker } from '../ledger/request-tracker.ts'
import type { Prices } from '../pricing/price-file.ts'
import { createGovernedRepoMatcher, type GatewaySettings } from '../settings.ts'
import { checkAdmission } from './admission.ts'
import { createBodyValidator } from './body-validator.ts'
import { BufferQuota } from './buffered-body.ts'
import type { ProxyContext, ProxyLedger } from './context.ts'
import { type RefusalCode, sendError } from './errors.ts'
import { Exchange } from './exchange.ts'
import { type ParsedRequestHeaders, parseRequestHeaders } from './headers.ts'
import { forwardBufferedBody, forwardStreamedBody } from './receive.ts'
import { discardRemainingBody } from './upload.ts'

/**
 * `keepAliveTimeout` is long so that the client closes an idle connection first; otherwise its next request races the
 * close. `requestTimeout` is off because the proxy has its own upload timeout, with its own error code.
 */
export const SERVER_OPTIONS: ServerOptions = { keepAliveTimeout: 620_000, requestTimeout: 0, headersTimeout: 60_000 }

/** Maximum wait for the ledger rows and error responses of aborted requests. */
const SHUTDOWN_FLUSH_TIMEOUT_MS = 1000

export interface ProxyOptions {
  settings: GatewaySettings
  ports: Ports
  accounts: AccountRouter
  leases: LeaseFinder
  ledger: ProxyLedger
  requestTracker: RequestTracker
  prices: Prices
  onRow?: ProxyContext['onRow']
}

export interface DataPlane {
  handleRequest(request: IncomingMessage, response: ServerResponse): void
  /** Resets the open requests of `keyId`, each of which gets an `interrupted` row. Revoke the key first. */
  abortKey(keyId: string): void
  /** Refuses new requests, waits up to `graceMs` for in-flight requests and aborts the rest. Each gets a ledger row. */
  drain(graceMs: number): Promise<void>
}

export async function createProxy({
  settings,
  ports,
  accounts,
  leases,
  ledger,
  requestTracker,
  prices,
  onRow,
}: ProxyOptions): Promise<DataPlane> {
  const { clock, entropy, log } = ports
  const context: ProxyContext = {
    prices,
    dispatcher: await openUpstreamDispatcher(ports.network, settings),
    accounts,
    clock,
    entropy,
    log,
    leases,
    ledger,
    requestTracker,
    isAborting: false,
    onRow: onRow ?? (() => {}),
    bodyStore: openBodyStore(ports, settings),
    bodyValidator: createBodyValidator(clock),
    bufferQuota: new BufferQuota(settings.maxBufferedBytes, settings.maxRequestBytes),
    isGoverned: createGovernedRepoMatcher(settings),
    maxRequestBytes: settings.maxRequestBytes,
    uploadTimeoutMs: settings.uploadTimeoutSeconds * 1000,
  }
  const openExchanges = new Set<Exchange>()
  let onIdle: (() => void) | null = null

  /** Writes no ledger row, because there is no lease to attribute it to. */
  function rejectUnauthenticatedRequest(request: IncomingMessage, response: ServerResponse, code: RefusalCode): void {
    discardRemainingBody(request, clock)
    sendError(response, matchEndpoint(getRequestPath(request), DEFAULT_API).api, code)
  }

  function handleLeaseLookup(
    request: IncomingMessage,
    response: ServerResponse,
    head: ParsedRequestHeaders,
    lease: Lease | null,
  ): void {
    if (lease) proxyRequest(request, response, head, lease)
    else rejectUnauthenticatedRequest(request, response, 'invalid-key')
  }

  function proxyRequest(
    request: IncomingMessage,
    response: ServerResponse,
    head: ParsedRequestHeaders,
    lease: Lease,
  ): void {
    const path = getRequestPath(request)
    const { api, endpoint } = matchEndpoint(path, getLeaseApi(lease))
    const isRestricted = lease.binding !== null || accounts.requiresModelCheck(lease) || ledger.hasLimits(lease)
    const admission = { lease, method: request.method ?? '', path, api, endpoint, head, isRestricted }
    const exchange = new Exchange(context, request, response, admission, () => {
      openExchanges.delete(exchange)
      if (openExchanges.size === 0) onIdle?.()
    })
    openExchanges.add(exchange)
    response.on('close', () => exchange.onClose())

    const refusal = checkAdmission(admission, context)
    if (response.destroyed) exchange.onClose()
    else if (refusal) exchange.refuseRequest(refusal)
    else if (onIdle) exchange.refuseRequest('gateway-stopping')
    else if (!ledger.isWritable()) exchange.refuseRequest('ledger-unavailable')
    else if (isRestricted && request.method === 'POST') forwardBufferedBody(context, exchange)
    else forwardStreamedBody(context, exchange)
  }

  function handleRequest(request: IncomingMessage, response: ServerResponse): void {
    // Defer a pipelined request until it has the socket: before that, Node does not report a client disconnect to it.
    if (response.socket) authenticateRequest(request, response)
    else response.once('socket', () => clock.setImmediate(() => authenticateRequest(request, response)))
  }

  function authenticateRequest(request: IncomingMessage, response: ServerResponse): void {
    response.sendDate = false
    const head = parseRequestHeaders(request.rawHeaders)
    const lookup = head.token === null ? null : authenticateToken(leases, head.token)
    if (lookup instanceof Promise) {
      lookup.then(
        (lease) => handleLeaseLookup(request, response, head, lease),
        () => rejectUnauthenticatedRequest(request, response, 'storage-unavailable'),
      )
    } else handleLeaseLookup(request, response, head, lookup)
  }

  function abortKey(keyId: string): void {
    for (const exchange of openExchanges) if (exchange.lease.keyId === keyId) exchange.abortForOperator()
  }

  async function drainRequests(graceMs: number): Promise<void> {
    const idle = new Promise<void>((resolve) => {
      onIdle = resolve
      if (openExchanges.size === 0) resolve()
    })
    if ((await withTimeout(clock, graceMs, idle)) === 'timed-out') {
      // Each abort releases a slot and a reservation, which wakes a waiting request.
      context.isAborting = true
      for (const exchange of openExchanges) exchange.abortForShutdown()
      await withTimeout(clock, SHUTDOWN_FLUSH_TIMEOUT_MS, idle)
    }
    context.bodyStore.close()
    await context.dispatcher.destroy()
  }

  return { handleRequest, abortKey, drain: drainRequests }
}

function getRequestPath({ url = '' }: IncomingMessage): string {
  const queryIndex = url.indexOf('?')
  return queryIndex < 0 ? url : url.slice(0, queryIndex)
}
