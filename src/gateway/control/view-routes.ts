import * as z from 'zod'
import { createJsonResponse } from '../../io/http-server.ts'
import { formatIsoTime } from '../../io/time.ts'
import { toRepositorySlug } from '../../protocol/repo.ts'
import { repoFilterSchema } from '../../protocol/spend.ts'
import {
  type AccountsView,
  type ActiveRoutesView,
  type GovernedReposView,
  MAX_LISTED_LEASES,
  type RecentRoutesView,
} from '../../protocol/views.ts'
import { buildAccountView, countInFlight } from '../accounts/account-view.ts'
import { RECENT_CAPACITY } from '../ledger/recent-rows.ts'
import type { GatewayContext } from './context.ts'
import type { Route, Routes } from './control-plane.ts'
import { parseRequestInput } from './response.ts'
import { toInFlightView, toLeaseView, toRecentRouteView } from './route-views.ts'

export const createIntegerSchema = (defaultValue: number, min: number, max: number) =>
  z
    .string()
    .refine((text) => /^\d+$/.test(text) && +text >= min && +text <= max, `must be an integer from ${min} to ${max}`)
    .transform(Number)
    .default(defaultValue)

const accountsQuerySchema = z.object({ window_seconds: createIntegerSchema(900, 60, 86_400) })
const activeQuerySchema = z.object({
  limit: createIntegerSchema(1000, 1, MAX_LISTED_LEASES),
  sort: z.enum(['newest', 'cost']).default('newest'),
  repo: repoFilterSchema.optional(),
})
const recentQuerySchema = z.object({
  limit: createIntegerSchema(50, 1, RECENT_CAPACITY),
  key_id: z.string().optional(),
  repo: repoFilterSchema.optional(),
})
const emptyQuerySchema = z.object({})

export const createViewRoute = <Schema extends z.ZodType>(
  schema: Schema,
  readView: (query: z.output<Schema>) => unknown,
): Route => ({
  access: 'read',
  handle: async ({ query }) => createJsonResponse(await readView(parseRequestInput(schema, Object.fromEntries(query)))),
})

/** The read-only routes. */
export function createViewRoutes({
  settings,
  ports: { clock },
  storage,
  requestTracker,
  accounts,
  reloader,
}: GatewayContext): Routes {
  const isFleet = storage.kind === 'postgres'
  const buildViewHeader = () =>
    ({
      schema_version: 1,
      as_of: formatIsoTime(clock.nowMs()),
      evidence_since: formatIsoTime(requestTracker.startedAtMs),
      scope: { leases: isFleet ? 'fleet' : 'gateway', requests: isFleet ? 'replica' : 'gateway' },
    }) as const

  async function getAccountsView({ window_seconds }: z.output<typeof accountsQuerySchema>): Promise<AccountsView> {
    const [leaseCounts] = await Promise.all([storage.leases.countLeases(), storage.operatorState.refresh()])
    const inFlightCounts = countInFlight(requestTracker, accounts)
    const input = { accounts, leaseCounts, inFlightCounts, windowSeconds: window_seconds, nowMs: clock.nowMs() }
    const views = accounts.registry.listAccounts().map((account) => buildAccountView(account, input))
    const countAccounts = (field: 'configured' | 'leased' | 'in_flight') =>
      views.filter((account) => account[field]).length
    const configured = countAccounts('configured')
    const summary = {
      configured,
      enabled: views.filter((view) => view.configured && view.administrative_state === 'enabled').length,
      leased: countAccounts('leased'),
      in_flight: countAccounts('in_flight'),
    }
    return {
      ...buildViewHeader(),
      window_seconds,
      evidence_truncated: false,
      summary,
      accounts: views,
      revision: storage.operatorState.getRevision(),
      reload_errors: reloader.listErrors(),
    }
  }

  async function listLeases(limit: number, repo: string | undefined) {
    if (repo !== undefined) {
      const leases = await storage.leases.listRepositoryLeases(repo)
      return { count: leases.length, leases: leases.slice(0, limit) }
    }
    const [counts, leases] = await Promise.all([storage.leases.countLeases(), storage.leases.listNewestLeases(limit)])
    return { count: counts.values().reduce((sum, count) => sum + count, 0), leases }
  }

  async function getActiveRoutesView({
    limit,
    repo,
    sort,
  }: z.output<typeof activeQuerySchema>): Promise<ActiveRoutesView> {
    const { count, leases } = await listLeases(sort === 'cost' ? MAX_LISTED_LEASES : limit, repo)
    const receipts = await storage.reports.listReceipts(leases.map(({ keyId }) => keyId))
    const inFlightRequests = requestTracker
      .listInFlight()
      .filter(({ lease }) => repo === undefined || toRepositorySlug(lease.repoSlug) === repo)
      .reverse()
    const entries = leases.map((lease, index) => ({ lease, receipt: receipts[index] }))
    if (sort === 'cost')
      entries.sort((left, right) => (right.receipt?.total_cost_usd ?? 0) - (left.receipt?.total_cost_usd ?? 0))
    const nowMs = clock.nowMs()
    return {
      ...buildViewHeader(),
      lease_count: count,
      in_flight_count: inFlightRequests.length,
      leases: entries
        .slice(0, limit)
        .map(({ lease, receipt }) => toLeaseView(lease, accounts.getCurrentAccount(lease), receipt, nowMs)),
      in_flight: inFlightRequests
        .slice(0, limit)
        .map((inFlightRequest) =>
          toInFlightView(inFlightRequest, accounts.getCurrentAccount(inFlightRequest.lease), nowMs),
        ),
    }
  }

  function getRecentRoutesView({ limit, repo, key_id }: z.output<typeof recentQuerySchema>): RecentRoutesView {
    const { capacity, rows: retainedRows, truncated } = requestTracker.listRecent(repo)
    const rows = retainedRows.filter((row) => key_id === undefined || row.key_id === key_id)
    return {
      ...buildViewHeader(),
      capacity,
      retained: rows.length,
      truncated: truncated || rows.length > limit,
      routes: rows.slice(0, limit).map(toRecentRouteView),
    }
  }

  const getGovernedReposView = (): GovernedReposView => ({
    schema_version: 1,
    repos: [...new Set(settings.governedRepos)].sort(),
    max_key_ttl_seconds: settings.maxKeyTtlSeconds,
  })

  return {
    'GET /control/v2/accounts': createViewRoute(accountsQuerySchema, getAccountsView),
    'GET /control/v2/routes/active': createViewRoute(activeQuerySchema, getActiveRoutesView),
    'GET /control/v2/routes/recent': createViewRoute(recentQuerySchema, getRecentRoutesView),
    'GET /control/v2/governed-repos': createViewRoute(emptyQuerySchema, getGovernedReposView),
  }
}
