import { formatIsoTime } from '../../io/time.ts'
import type { Account } from '../../protocol/account.ts'
import type { LedgerRow } from '../../protocol/ledger.ts'
import type { PrincipalKind, Receipt } from '../../protocol/mint.ts'
import type { InFlightView, LeaseView, RecentRouteView, RouteIdentity } from '../../protocol/views.ts'
import { getLeaseAccountIds, getLeaseApi, type Lease } from '../keys/store.ts'
import type { InFlightRequest } from '../ledger/request-tracker.ts'

type AccountIdentity = Pick<Account, 'id' | 'provider'>

// Fields are copied by name, so that a field added to `Lease` is not exposed in a view by accident.
const getRouteIdentity = (
  { keyId, repoSlug, repoClass, principal, binding }: Lease,
  account: AccountIdentity,
): RouteIdentity => ({
  key_id: keyId,
  account_id: account.id,
  provider_binding: account.provider,
  repo_slug: repoSlug,
  repo_class: repoClass,
  principal_kind: principal.kind,
  principal_id: principal.id,
  spawn_id: principal.spawn_id,
  issue_number: principal.issue_number,
  pr_number: principal.pr_number,
  mint_decision_id: binding?.mintDecisionId ?? null,
  route_decision_id: binding?.routeDecisionId ?? null,
})

const getAgeSeconds = (sinceMs: number, nowMs: number): number => Math.max(0, nowMs - sinceMs) / 1000

export const toLeaseView = (
  lease: Lease,
  account: AccountIdentity,
  receipt: Receipt | null | undefined,
  nowMs: number,
): LeaseView => ({
  ...getRouteIdentity(lease, account),
  issued_at: formatIsoTime(lease.issuedAtMs),
  expires_at: formatIsoTime(lease.expiresAtMs),
  age_seconds: getAgeSeconds(lease.issuedAtMs, nowMs),
  effective_model: lease.binding?.effectiveModel ?? null,
  account_ids: getLeaseAccountIds(lease),
  fallback_on: lease.fallbackOn ?? [],
  additional_models: lease.additionalModels ?? [],
  api: getLeaseApi(lease),
  repo: lease.repo ?? null,
  max_cost_usd: lease.maxCostUsd ?? null,
  policy_id: lease.binding?.policyId ?? null,
  policy_revision: lease.binding?.policyRevision ?? null,
  snapshot_hash: lease.binding?.snapshotHash ?? null,
  request_count: receipt?.requests ?? null,
  in_flight_count: receipt?.in_flight_requests ?? null,
  total_cost_usd: receipt?.total_cost_usd ?? null,
  estimated_cost_usd: receipt?.estimated_cost_usd ?? null,
  models: receipt?.models ?? [],
})

export const toInFlightView = (
  { requestId, lease, path, startedAtMs }: InFlightRequest,
  account: AccountIdentity,
  nowMs: number,
): InFlightView => ({
  request_id: requestId,
  ...getRouteIdentity(lease, account),
  path,
  started_at: formatIsoTime(startedAtMs),
  age_seconds: getAgeSeconds(startedAtMs, nowMs),
})

export const toRecentRouteView = (row: LedgerRow): RecentRouteView => ({
  request_id: row.request_id,
  key_id: row.key_id,
  account_id: row.account_id,
  provider_binding: row.upstream_provider,
  repo_slug: row.repo_slug,
  repo_class: row.repo_class,
  principal_kind: row.principal.kind as PrincipalKind,
  principal_id: row.principal.id,
  spawn_id: row.principal.spawn_id,
  issue_number: row.principal.issue_number,
  pr_number: row.principal.pr_number,
  path: row.path,
  model_requested: row.model_requested,
  model_served: row.model_served,
  status: row.status,
  status_code: row.status_code,
  refusal_reason: row.refusal_reason,
  failure_reason: row.failure_reason,
  attempts: row.attempts ?? [],
  latency_ms: row.latency_ms,
  started_at: row.timestamp,
  cost_usd: row.cost_usd,
  estimated_cost_usd: row.estimated_cost_usd,
  cost_unknown: row.cost_unknown,
  mint_decision_id: row.mint_decision_id,
  route_decision_id: row.route_decision_id,
})
