import { createServer } from 'node:http'
import { formatAddressUrl } from '../io/http-server.ts'
import { withTimeout } from '../io/time.ts'
import type { Cancel, Clock, Ports } from '../ports.ts'
import { Failure, getErrorCode } from '../protocol/failure.ts'
import type { ReloadError } from '../protocol/views.ts'
import { openAccountService } from './accounts/service.ts'
import { buildAccountAlert } from './alerts/account-alerts.ts'
import { openAlertSender } from './alerts/webhook.ts'
import { createBudgetService } from './budgets/service.ts'
import { trackConnections } from './connections.ts'
import { createAccountRoutes } from './control/account-routes.ts'
import { createBudgetRoutes } from './control/budget-routes.ts'
import type { GatewayContext } from './control/context.ts'
import { createControlPlane } from './control/control-plane.ts'
import { createHealthRoutes } from './control/health-routes.ts'
import { createKeyRoutes } from './control/key-routes.ts'
import { createPriceRoutes } from './control/price-routes.ts'
import { createRevokeRoutes } from './control/revoke-route.ts'
import { createSpendRoutes } from './control/spend-route.ts'
import { createViewRoutes } from './control/view-routes.ts'
import { createKeyAborts } from './keys/aborts.ts'
import { createRequestTracker } from './ledger/request-tracker.ts'
import { createMetrics } from './metrics.ts'
import { createOperatorStatePoller } from './operator/poller.ts'
import { openPrices } from './pricing/price-file.ts'
import { createProxy, SERVER_OPTIONS } from './proxy/proxy.ts'
import { createReloader } from './reloader.ts'
import type { GatewaySettings } from './settings.ts'
import { openFileStorage } from './storage/file/storage.ts'
import { openPostgresStorage } from './storage/postgres/storage.ts'
import { createPathErrorHandler, type Storage } from './storage/storage.ts'
import { buildRequestSpan, openTracing } from './tracing.ts'

// Expiry is checked on every lookup, so reaping only frees space and can be infrequent.
const REAP_INTERVAL_MS = 10 * 60_000

export interface Gateway {
  url: string
  /** Stops accepting connections, waits up to `drainSeconds` for in-flight requests, and flushes the ledger. */
  close(): Promise<void>
  /** Like `close`, but aborts the in-flight requests at once. Each still gets a ledger row. */
  abort(): Promise<void>
  /** Reloads the accounts file, key files and prices, and reopens the ledger. Resolves to the errors, if any. */
  reload(): Promise<ReloadError[]>
}

export async function startGateway({ settings, ports }: { settings: GatewaySettings; ports: Ports }): Promise<Gateway> {
  const requestTracker = createRequestTracker(ports.clock)
  const prices = await openPrices(ports.disk, settings.pricesPath)
  const storage = settings.databaseUrl
    ? await openPostgresStorage(ports, settings, settings.databaseUrl, {
        requestTracker,
        prices,
      })
    : await openFileStorage(ports, settings, { requestTracker, prices })
  await using stack = new AsyncDisposableStack()
  stack.defer(() => storage.close())
  const reloader = createReloader(ports)
  reloader.register('prices', async () => {
    const { fingerprint } = prices.table
    await prices.reload()
    if (prices.table.fingerprint !== fingerprint) storage.reports.updateRollups()
  })
  reloader.register('ledger', () => storage.ledger.reopen().catch(createPathErrorHandler('GATEWAY_LEDGER_PATH')))
  const alerts = await openAlertSender(ports, {
    url: URL.parse(settings.alertWebhookUrl ?? ''),
    proxyEnv: settings.proxyEnv,
  })
  stack.defer(() => alerts.close())
  const budgets = createBudgetService(ports, { store: storage.ledger, operatorState: storage.operatorState, alerts })
  stack.defer(() => budgets.close())
  const accounts = await openAccountService({
    settings,
    ports,
    operatorState: storage.operatorState,
    reloader,
    onHealthChange(id, { isDegraded, lastError }) {
      if (isDegraded) ports.log.warn({ account_id: id, cause: lastError?.cause }, 'account degraded')
      else ports.log.info({ account_id: id }, 'account recovered')
      alerts.sendAlert(buildAccountAlert(id, isDegraded, lastError?.cause))
    },
  })
  const resources = stack.move()
  const context = {
    settings,
    ports,
    storage,
    prices,
    requestTracker,
    accounts,
    budgets,
    reloader,
    metrics: createMetrics(),
  }
  return startServer(context, resources).catch(async (error: unknown) => {
    await resources.disposeAsync()
    throw error
  })
}

async function startServer(context: GatewayContext, resources: AsyncDisposableStack): Promise<Gateway> {
  const { settings, ports, storage, prices, requestTracker, metrics, accounts, reloader } = context
  const { clock, log, network } = ports
  const { leases } = storage
  const poller = createOperatorStatePoller(clock, storage.operatorState, requestTracker.hasInFlightRequests)
  const tracing = resources.adopt(await openTracing(ports, settings), (opened) => opened?.close())
  const aborts = createKeyAborts(clock, storage.operatorState)
  const proxy = await createProxy({
    settings,
    ports,
    accounts,
    leases: aborts.guardLookups(storage.kind === 'postgres' ? poller.watchLookups(leases) : leases),
    ledger: context.budgets.ledger,
    prices,
    requestTracker,
    onRow(row, request) {
      tracing?.exportSpan(buildRequestSpan(row, request.headers))
      metrics.countRow(row)
      storage.reports.countNewRow()
    },
  })
  aborts.setResetHandler(proxy.abortKey)
  const handleControlRequest = createControlPlane(
    {
      ...createKeyRoutes(context),
      ...createRevokeRoutes(context, aborts),
      ...createAccountRoutes(context),
      ...createBudgetRoutes(context),
      ...createPriceRoutes(context),
      ...createViewRoutes(context),
      ...createSpendRoutes(context),
      ...createHealthRoutes(context),
    },
    context,
  )

  const server = createServer(SERVER_OPTIONS, (request, response) => {
    if (!handleControlRequest(request, response)) proxy.handleRequest(request, response)
  })
  const closeGracefully = trackConnections(server)
  const address = await network.listen(server, settings).catch(async (error: unknown) => {
    await proxy.drain(0)
    const cause = `cannot listen on GATEWAY_HOST and GATEWAY_PORT (${getErrorCode(error)})`
    throw new Failure('usage', cause, 'choose a free port and an address of this machine')
  })
  // File descriptor exhaustion fails an accept. Open streams must continue.
  server.on('error', (error) => log.error({ code: getErrorCode(error) }, 'could not accept a connection'))
  const stopReaping = startReapTimer(clock, storage)
  const url = formatAddressUrl(address)
  const providers = accounts.registry.listConfiguredProviders().join()
  log.info({ url, store: storage.kind, providers, governed_repos: settings.governedRepos.join() }, 'gateway listening')

  const abortRequested = Promise.withResolvers<void>()

  async function stopGateway(): Promise<void> {
    log.info({ drain_seconds: settings.drainSeconds }, 'gateway stopping')
    stopReaping()
    await withTimeout(clock, settings.drainSeconds * 1000, Promise.race([closeGracefully(), abortRequested.promise]))
    await proxy.drain(0)
    poller.stopPolling()
    await reloader.close()
    server.closeAllConnections()
    await resources.disposeAsync()
    log.info({}, 'gateway stopped')
  }

  let stopPromise: Promise<void> | undefined
  const close = () => (stopPromise ??= stopGateway())
  return {
    url,
    close,
    abort() {
      abortRequested.resolve()
      return close()
    },
    reload: reloader.reloadAll,
  }
}

function startReapTimer(clock: Clock, { leases, ledger }: Storage): Cancel {
  let cancel = clock.setTimeout(REAP_INTERVAL_MS, function reapAndReschedule() {
    cancel = clock.setTimeout(REAP_INTERVAL_MS, reapAndReschedule)
    // The store logs its own failures, and the next interval retries.
    leases.reapExpiredRecords().catch(() => {})
    ledger.budgets.deleteObsoleteCounters().catch(() => {})
  })
  return () => cancel()
}
