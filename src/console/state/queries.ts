import type {
  AggregateResponse,
  AuditResponse,
  BlastRadiusResponse,
  CanaryResponse,
  DecisionResponse,
  EffectiveRoutesResponse,
  EnforcementAuditResponse,
  PoliciesResponse,
  RelayResponses,
  ShadowResponse,
} from '../../factory/api/wire.ts'
import { HOST_WORKSPACE } from '../../factory/workspace/host-workspace.ts'
import { formatIsoTime } from '../../io/time.ts'
import { SPEND_DIMENSIONS } from '../../protocol/spend.ts'
import { buildApiPath, type ConsolePorts, type QueryParameters } from './api.ts'
import { createPollingQuery } from './polling-query.ts'
import { DAY_MS } from './spend-series.ts'
import { getWorkspaceName, type SpendRange, type UrlState } from './url-state.ts'

export const AUDIT_PAGE_SIZE = 25
export const POLL_INTERVAL_MS = { traffic: 2000, policy: 5000, expensive: 30_000 }
export const SPEND_GROUPINGS = SPEND_DIMENSIONS.filter((dimension) => dimension !== 'day')
export const OVERVIEW_ROW_COUNT = 5
const MAX_LISTED_ROWS = 1000
const MAX_RECENT_REQUESTS = 200

export function createQueries(ports: ConsolePorts) {
  const { traffic, policy, expensive } = POLL_INTERVAL_MS
  const createRelayQuery = <Route extends keyof RelayResponses>(pollIntervalMs: number) =>
    createPollingQuery<RelayResponses[Route]>(ports, pollIntervalMs)
  return {
    canary: createPollingQuery<CanaryResponse>(ports, policy),
    summary: createPollingQuery<AggregateResponse>(ports, policy),
    policies: createPollingQuery<PoliciesResponse>(ports, policy),
    pastPolicies: createPollingQuery<Pick<PoliciesResponse, 'revision' | 'policies'>>(ports, expensive),
    effective: createPollingQuery<EffectiveRoutesResponse>(ports, policy),
    audit: createPollingQuery<AuditResponse>(ports, policy),
    enforcementAudit: createPollingQuery<EnforcementAuditResponse>(ports, policy),
    blastRadius: createPollingQuery<BlastRadiusResponse>(ports, expensive),
    shadow: createPollingQuery<ShadowResponse>(ports, expensive),
    decision: createPollingQuery<DecisionResponse>(ports, expensive),
    /** Polled in every view, for the header's gateway status. */
    gateway: createRelayQuery<'governed-repos'>(policy),
    gatewayAudit: createRelayQuery<'audit'>(policy),
    accounts: createRelayQuery<'accounts'>(traffic),
    active: createRelayQuery<'routes/active'>(traffic),
    recent: createRelayQuery<'routes/recent'>(traffic),
    agentRequests: createRelayQuery<'routes/recent'>(traffic),
    spend: createRelayQuery<'spend'>(expensive),
    budgets: createRelayQuery<'budgets'>(policy),
    selectedBudget: createRelayQuery<'budgets'>(policy),
    budgetSpend: createRelayQuery<'spend'>(expensive),
  }
}

export type Queries = ReturnType<typeof createQueries>
export type QueryPaths = Partial<Record<keyof Queries, string>>

/** Builds the path of `route` for `workspace`, a repository or `HOST_WORKSPACE`. */
export const buildWorkspacePath = (route: string, workspace: string, query: QueryParameters = {}): string =>
  buildApiPath(route, { ...(workspace === HOST_WORKSPACE ? { scope: 'host' } : { repo: workspace }), ...query })

export const getSpendGrouping = ({ selection }: UrlState) =>
  SPEND_GROUPINGS.find((split) => split === selection) ?? 'model'

/** Returns the first UTC date of `range`. A range of N days is today and the N - 1 whole days before it. */
export const getRangeStartDate = (range: SpendRange, nowMs: number): string =>
  range === 'month'
    ? `${formatIsoTime(nowMs).slice(0, 7)}-01`
    : formatIsoTime(nowMs - (range - 1) * DAY_MS).slice(0, 10)

/** Returns the query parameters of the spend view's report, without a limit on its size. */
export function getSpendParameters(urlState: UrlState, nowMs: number): QueryParameters {
  const { role, account, issue, pr } = urlState.filters
  const since = getRangeStartDate(urlState.days, nowMs)
  return { repo: urlState.repo, by: getSpendGrouping(urlState), since, role, account, issue, pr }
}

/** Returns the path that each query polls for `urlState`. Queries without a path are idle. */
export const getQueryPaths = (urlState: UrlState, nowMs: number): QueryPaths => ({
  canary: buildApiPath('canary'),
  gateway: buildApiPath('governed-repos'),
  ...getViewQueryPaths(urlState, nowMs),
})

const SUMMARY_PATHS = { summary: buildApiPath('policies', { repo: '__all__' }) }

function getViewQueryPaths(urlState: UrlState, nowMs: number): QueryPaths {
  const { repo, selection, filters } = urlState
  const accounts = buildApiPath('accounts')
  // The costliest key may belong to a repository other than `repo`.
  const budgets = buildApiPath('budgets', { usage_limit: repo === null ? 1 : MAX_LISTED_ROWS })
  const buildMonthPath = (query: QueryParameters) =>
    buildApiPath('spend', { ...query, since: getRangeStartDate('month', nowMs) })
  const buildRecentPath = (query: QueryParameters) =>
    buildApiPath('routes/recent', { limit: MAX_RECENT_REQUESTS, ...query })
  switch (urlState.view) {
    case 'overview': {
      const active = buildApiPath('routes/active', { repo, sort: 'cost', limit: OVERVIEW_ROW_COUNT })
      return { ...SUMMARY_PATHS, accounts, budgets, active, spend: buildMonthPath({ repo, by: 'day' }) }
    }
    case 'agents':
      return {
        active: buildApiPath('routes/active', { repo, sort: 'cost', limit: MAX_LISTED_ROWS }),
        ...(selection && { agentRequests: buildRecentPath({ key_id: selection }) }),
      }
    case 'live':
      return {
        active: buildApiPath('routes/active', { repo, limit: MAX_LISTED_ROWS }),
        recent: buildRecentPath({ repo, key_id: filters.agent }),
      }
    case 'spend': {
      const query = { ...getSpendParameters(urlState, nowMs), split: getSpendGrouping(urlState) }
      return { spend: buildApiPath('spend', { ...query, top: MAX_LISTED_ROWS }) }
    }
    case 'budgets':
      return {
        budgets,
        ...(selection && { selectedBudget: buildApiPath('budgets', { id: selection, usage_limit: MAX_LISTED_ROWS }) }),
      }
    case 'accounts':
      return { accounts, spend: buildMonthPath({ by: 'account' }) }
    case 'effective':
      if (repo === null) return SUMMARY_PATHS
      return { effective: buildApiPath('policies/effective', { repo, requirement: urlState.requirements }) }
    case 'policies':
      return getPoliciesQueryPaths(urlState)
    case 'canary':
      if (repo === null) return {}
      return {
        blastRadius: buildApiPath('enforcement/blast-radius', { repo }),
        shadow: buildApiPath('shadow', { repo }),
      }
    case 'audit':
      return getAuditQueryPaths(urlState)
  }
}

function getPoliciesQueryPaths(urlState: UrlState): QueryPaths {
  const workspace = getWorkspaceName(urlState)
  if (workspace === null) return SUMMARY_PATHS
  const { revision } = urlState
  return {
    policies: buildWorkspacePath('policies', workspace),
    ...(revision !== null && { pastPolicies: buildWorkspacePath('policies', workspace, { revision }) }),
  }
}

function getAuditQueryPaths(urlState: UrlState): QueryPaths {
  const page = { before: urlState.before, limit: AUDIT_PAGE_SIZE }
  if (urlState.log === 'gateway') return { gatewayAudit: buildApiPath('audit', page) }
  if (urlState.log === 'enforcement') return { enforcementAudit: buildApiPath('enforcement/audit', page) }
  const workspace = getWorkspaceName(urlState)
  if (workspace === null) return SUMMARY_PATHS
  return {
    policies: buildWorkspacePath('policies', workspace),
    audit: buildWorkspacePath('policies/audit', workspace, { ...page, brief: 1 }),
  }
}
