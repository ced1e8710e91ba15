import { Counter, Gauge, Histogram, Registry } from 'prom-client'
import type { BudgetView } from '../protocol/budget.ts'
import type { LedgerRow } from '../protocol/ledger.ts'
import type { MintOutcome } from '../protocol/mint.ts'
import type { Provider } from '../protocol/model.ts'

export type Metrics = ReturnType<typeof createMetrics>

/** Values sampled at each scrape. A field is null if the store is unavailable. */
export interface GaugeValues {
  accounts: Array<{
    id: string
    provider: Provider
    leaseCount: number | null
    inFlightCount: number
    isDegraded: boolean
    isEnabled: boolean
  }>
  /** Empty if the store is unavailable. `usage` is that of the key with the highest spend. */
  budgets: Array<Pick<BudgetView, 'id' | 'limit_usd' | 'usage'>>
  droppedLogLineCount: number
  attempts: number | null
  attemptCapacity: number
  isLeaseStoreUp: boolean
  isLedgerUp: boolean
}

const DURATION_BUCKETS_SECONDS = [0.01, 0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600]

const TOKEN_KINDS = [
  ['input', 'input_tokens'],
  ['output', 'output_tokens'],
  ['cache_read', 'cache_read_input_tokens'],
  ['cache_write', 'cache_creation_input_tokens'],
] as const

/** No client can add a label value. Repositories, models and principals are recorded only in the ledger. */
export function createMetrics() {
  const registry = new Registry()
  const buildMetricOptions = (name: string, help: string, ...labelNames: string[]) => ({
    name: `hfroute_${name}`,
    help,
    labelNames,
    registers: [registry],
  })

  const mints = new Counter(
    buildMetricOptions('mints_total', 'Mint requests, by version and outcome.', 'version', 'outcome'),
  )
  const revocations = new Counter(buildMetricOptions('revocations_total', 'Live keys that were revoked.'))
  const controlRefusals = new Counter(
    buildMetricOptions('control_refusals_total', 'Control requests that were refused.', 'code'),
  )
  const requests = new Counter(
    buildMetricOptions('requests_total', 'Authenticated data-plane requests.', 'lane', 'status'),
  )
  const refusals = new Counter(
    buildMetricOptions('refusals_total', 'Authenticated requests that were refused.', 'code'),
  )
  const tokens = new Counter(buildMetricOptions('tokens_total', 'Tokens that the upstream reported.', 'lane', 'kind'))
  const cost = new Counter(buildMetricOptions('cost_usd_total', 'Cost of the priced requests.', 'lane'))
  const unpriced = new Counter(
    buildMetricOptions('unpriced_requests_total', 'Forwarded requests of unknown cost.', 'lane'),
  )
  const duration = new Histogram({
    ...buildMetricOptions('request_duration_seconds', 'From arrival to the end of a forwarded request.', 'lane'),
    buckets: DURATION_BUCKETS_SECONDS,
  })
  const leases = new Gauge(buildMetricOptions('leases', 'Live keys.', 'lane'))
  const inFlight = new Gauge(buildMetricOptions('requests_in_flight', 'Requests being served.', 'lane'))
  const degraded = new Gauge(buildMetricOptions('account_degraded', '1 while the account is degraded.', 'account'))
  const enabled = new Gauge(
    buildMetricOptions('account_enabled', '1 unless the account is draining or disabled.', 'account'),
  )
  const accountRequests = new Counter(
    buildMetricOptions('account_requests_total', 'Forwarded requests, by their last account.', 'account', 'status'),
  )
  const accountCost = new Counter(
    buildMetricOptions('account_cost_usd_total', 'Cost of requests, exact or estimated.', 'account', 'kind'),
  )
  const failovers = new Counter(
    buildMetricOptions('failovers_total', 'Requests that left an account for another.', 'account', 'cause'),
  )
  const budgetLimit = new Gauge(
    buildMetricOptions('budget_limit_usd', 'The limit of each key of the budget.', 'budget'),
  )
  const budgetSpent = new Gauge(
    buildMetricOptions('budget_spent_usd', "This period's spend of the costliest key.", 'budget'),
  )
  const budgetReserved = new Gauge(
    buildMetricOptions('budget_reserved_usd', 'Reservations of the costliest key.', 'budget'),
  )
  const droppedLogLines = new Counter(
    buildMetricOptions('log_lines_dropped_total', 'Log lines that could not be written.'),
  )
  const attempts = new Gauge(buildMetricOptions('tracked_attempts', 'Mint attempts retained for replay detection.'))
  const attemptCapacity = new Gauge(buildMetricOptions('tracked_attempts_limit', 'GATEWAY_MAX_TRACKED_ATTEMPTS.'))
  const storeUp = new Gauge(buildMetricOptions('store_up', '1 while the store can be written.', 'store'))

  return {
    countMint: (version: 'v1' | 'v2' | 'v3', outcome: MintOutcome | 'replayed' | 'conflict') =>
      mints.inc({ version, outcome }),
    countRevocation: () => revocations.inc(),
    countControlRefusal: (code: string) => controlRefusals.inc({ code }),

    countRow(row: LedgerRow): void {
      const provider = row.upstream_provider
      requests.inc({ lane: provider, status: row.status })
      for (const { account_id, cause } of row.attempts?.slice(0, -1) ?? [])
        failovers.inc({ account: account_id, cause: cause ?? 'unknown' })
      if (row.refusal_reason !== null) {
        refusals.inc({ code: row.refusal_reason })
        return
      }
      accountRequests.inc({ account: row.account_id, status: row.status })
      const costKind = row.cost_usd === null ? 'estimated' : 'exact'
      accountCost.inc({ account: row.account_id, kind: costKind }, row.cost_usd ?? row.estimated_cost_usd ?? 0)
      duration.observe({ lane: provider }, row.latency_ms / 1000)
      for (const [kind, field] of TOKEN_KINDS) if (row[field] > 0) tokens.inc({ lane: provider, kind }, row[field])
      if (row.cost_usd === null) unpriced.inc({ lane: provider })
      else cost.inc({ lane: provider }, row.cost_usd)
    },

    contentType: registry.contentType,

    renderMetrics(gaugeValues: GaugeValues): Promise<string> {
      for (const metric of [
        leases,
        inFlight,
        degraded,
        enabled,
        budgetLimit,
        budgetSpent,
        budgetReserved,
        droppedLogLines,
      ])
        metric.reset()
      for (const [lane, accounts] of Map.groupBy(gaugeValues.accounts, ({ provider }) => provider)) {
        leases.set(
          { lane },
          accounts.reduce((sum, { leaseCount }) => sum + (leaseCount ?? Number.NaN), 0),
        )
        inFlight.set(
          { lane },
          accounts.reduce((sum, { inFlightCount }) => sum + inFlightCount, 0),
        )
      }
      for (const { id: account, isDegraded, isEnabled } of gaugeValues.accounts) {
        degraded.set({ account }, Number(isDegraded))
        enabled.set({ account }, Number(isEnabled))
      }
      for (const { id: budget, limit_usd, usage } of gaugeValues.budgets) {
        if (typeof limit_usd === 'number') budgetLimit.set({ budget }, limit_usd)
        budgetSpent.set({ budget }, usage[0]?.spent_usd ?? 0)
        budgetReserved.set({ budget }, usage[0]?.reserved_usd ?? 0)
      }
      droppedLogLines.inc(gaugeValues.droppedLogLineCount)
      attempts.set(gaugeValues.attempts ?? Number.NaN)
      attemptCapacity.set(gaugeValues.attemptCapacity)
      storeUp.set({ store: 'leases' }, Number(gaugeValues.isLeaseStoreUp))
      storeUp.set({ store: 'ledger' }, Number(gaugeValues.isLedgerUp))
      return registry.metrics()
    },
  }
}
