import { createJsonResponse } from '../../io/http-server.ts'
import { withTimeout } from '../../io/time.ts'
import type { Budget } from '../../protocol/budget.ts'
import type { HealthProblem, HealthView } from '../../protocol/views.ts'
import { countInFlight } from '../accounts/account-view.ts'
import type { GatewayContext } from './context.ts'
import type { Routes } from './control-plane.ts'

/** Below the default scrape timeout of Prometheus. */
const BUDGET_TIMEOUT_MS = 4000

/** `/healthz` and `/metrics`. Both must respond while the store is unavailable. */
export function createHealthRoutes({
  settings,
  ports: { clock, log },
  storage: { leases, ledger, operatorState },
  budgets,
  requestTracker,
  metrics,
  accounts,
}: GatewayContext): Routes {
  async function handleHealthCheck() {
    const { available, attempts } = await leases.getStatus()
    const providers = accounts.registry.listConfiguredProviders()
    const problems: HealthProblem[] = []
    if (!ledger.isWritable()) problems.push('ledger-unavailable')
    if (!available) problems.push('lease-store-unavailable')
    // A full attempt table blocks only mints. A 503 would make the load balancer remove the gateway and stop running
    // agents too.
    const status = problems.length > 0 ? 503 : 200
    if ((attempts ?? 0) >= settings.maxTrackedAttempts) problems.push('attempt-table-full')
    const view: HealthView =
      problems.length > 0 ? { status: 'degraded', providers, problems } : { status: 'ok', providers }
    return createJsonResponse(view, status)
  }

  async function readBudgets() {
    await operatorState.refresh()
    const definitions = [...operatorState.getRecords<Budget>('budget').values()]
    return definitions.length > 0 ? budgets.buildViews(definitions, 1) : []
  }

  async function handleMetricsScrape() {
    const [{ available, attempts }, leaseCounts, budgetViews] = await Promise.all([
      leases.getStatus(),
      leases.countLeases().catch(() => null),
      withTimeout(
        clock,
        BUDGET_TIMEOUT_MS,
        readBudgets().catch(() => []),
      ),
    ])
    const inFlightCounts = countInFlight(requestTracker, accounts)
    const body = await metrics.renderMetrics({
      accounts: accounts.registry.listAccounts().map(({ id, provider }) => ({
        id,
        provider,
        leaseCount: leaseCounts && (leaseCounts.get(id) ?? 0),
        inFlightCount: inFlightCounts.get(id) ?? 0,
        isDegraded: accounts.getHealth(id).isDegraded,
        isEnabled: accounts.getState(id) === 'enabled',
      })),
      budgets: budgetViews === 'timed-out' ? [] : budgetViews,
      droppedLogLineCount: log.getDroppedLineCount?.() ?? 0,
      attempts,
      attemptCapacity: settings.maxTrackedAttempts,
      isLeaseStoreUp: available,
      isLedgerUp: ledger.isWritable(),
    })
    return { status: 200, body, headers: { 'content-type': metrics.contentType } }
  }

  return {
    'GET /healthz': { access: 'public', handle: handleHealthCheck },
    'GET /metrics': { access: 'read', handle: handleMetricsScrape },
  }
}
