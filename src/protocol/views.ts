import type { Account, AccountState, AuthStyle, FailoverCause } from './account.ts'
import type { ApiName } from './api.ts'
import type { LedgerAttempt, RequestStatus } from './ledger.ts'
import type { PrincipalKind } from './mint.ts'
import type { Provider } from './model.ts'
import type { RepoClass } from './repo.ts'

export const KEY_ID_PATTERN = /^[0-9A-Z]{26}$/
/** The largest `limit` of `routes/active`. */
export const MAX_LISTED_LEASES = 10_000

/**
 * `gateway`: a single gateway. On PostgreSQL, `fleet` covers every replica and `replica` only the one that responded.
 */
export type Scope = 'gateway' | 'fleet' | 'replica'

interface View {
  schema_version: 1
  as_of: string
  /** The start time of this gateway. Earlier requests are not counted. */
  evidence_since: string
  /** The scope of the view's lease figures and of its request figures. */
  scope: { leases: Scope; requests: Scope }
}

export type AccountHealth =
  | { health: 'healthy'; health_reason: null }
  | { health: 'degraded'; health_reason: 'upstream-errors' }
  | { health: 'unverified'; health_reason: 'credential-missing' | 'no-evidence' }

/** `invalid_response`: a broken stream, or a success status with an error or a non-API body. It never fails over. */
export type AccountErrorCause = FailoverCause | 'invalid_response'

export interface AccountError {
  cause: AccountErrorCause
  /** Null if the provider sent no status. */
  status_code: number | null
  at: string
}

export type AccountView = AccountHealth &
  Pick<Account, 'apis' | 'models' | 'repo_ids' | 'billing' | 'max_concurrent_requests'> & {
    account_id: string
    display_name: string
    provider_binding: Provider
    base_origin: string | null
    auth_style: AuthStyle | null
    credential_env: string | null
    credential_file: string | null
    configured: boolean
    administrative_state: AccountState
    leased: boolean
    lease_count: number
    in_flight: boolean
    in_flight_count: number
    observed: boolean
    observed_request_count: number
    observed_aborted_count: number
    observed_error_count: number
    /** Requests in the window that left this account for another. */
    failover_count: number
    last_observed_at: string | null
    last_error: AccountError | null
    last_success_at: string | null
    cooldown_until: string | null
  }

/** A source that the last reload could not use. The gateway still runs on its earlier values. */
export interface ReloadError {
  source: 'accounts' | 'prices' | 'ledger'
  detail: string
  hint: string
  at: string
}

/** `PUT /control/v3/accounts/{id}/state` */
export interface AccountStateResponse {
  account_id: string
  state: AccountState
  revision: number
}

/** `GET /control/v2/accounts` */
export interface AccountsView extends View {
  window_seconds: number
  evidence_truncated: boolean
  /** Counts of accounts. */
  summary: { configured: number; enabled: number; leased: number; in_flight: number }
  accounts: AccountView[]
  /** The revision of the operator state, for `expected_revision`. */
  revision: number
  reload_errors: ReloadError[]
}

/**
 * The principal, the account and the decisions that authorized the route. Both decision ids are null for an unbound
 * key.
 */
export interface RouteIdentity {
  key_id: string
  account_id: string
  provider_binding: Provider
  repo_slug: string
  repo_class: RepoClass
  principal_kind: PrincipalKind
  principal_id: string
  spawn_id: string | null
  issue_number: number | null
  pr_number: number | null
  mint_decision_id: string | null
  route_decision_id: string | null
}

/** `effective_model`, `policy_id`, `policy_revision` and `snapshot_hash` are null for an unbound key. */
export interface LeaseView extends RouteIdentity {
  issued_at: string
  expires_at: string
  age_seconds: number
  effective_model: string | null
  /** In failover order. `account_id` is the one that last served the lease. */
  account_ids: readonly string[]
  fallback_on: readonly FailoverCause[]
  additional_models: readonly string[]
  api: ApiName
  repo: string | null
  max_cost_usd: number | null
  policy_id: string | null
  policy_revision: number | null
  snapshot_hash: string | null
  /** This field and the next three are null while the key's ledger rows cannot be read. It counts ended requests. */
  request_count: number | null
  in_flight_count: number | null
  total_cost_usd: number | null
  estimated_cost_usd: number | null
  /** The models of the key's forwarded requests, as in its receipt. */
  models: string[]
}

export interface InFlightView extends RouteIdentity {
  request_id: string
  path: string
  started_at: string
  age_seconds: number
}

export interface RecentRouteView extends RouteIdentity {
  request_id: string
  path: string
  model_requested: string | null
  model_served: string | null
  status: RequestStatus
  status_code: number | null
  refusal_reason: string | null
  failure_reason: string | null
  /** Empty unless the request failed over. */
  attempts: LedgerAttempt[]
  latency_ms: number
  started_at: string
  cost_usd: number | null
  estimated_cost_usd: number | null
  cost_unknown: boolean
}

/**
 * `GET /control/v2/routes/active`. Each list has the newest `limit` entries (1,000 by default); the counts include all
 * entries. `repo` restricts both to one repository. `sort=cost` lists the costliest of the newest 10,000 leases.
 */
export interface ActiveRoutesView extends View {
  lease_count: number
  in_flight_count: number
  leases: LeaseView[]
  in_flight: InFlightView[]
}

/** `GET /control/v2/routes/recent`, newest first. */
export interface RecentRoutesView extends View {
  capacity: number
  retained: number
  truncated: boolean
  routes: RecentRouteView[]
}

/** `GET /control/v2/governed-repos`. Also includes the limits that a factory needs before it mints. */
export interface GovernedReposView {
  schema_version: 1
  /** Sorted slugs. Compare with `toRepositorySlug(repo)`. */
  repos: string[]
  max_key_ttl_seconds: number
}

export type HealthProblem = 'ledger-unavailable' | 'lease-store-unavailable' | 'attempt-table-full'

/**
 * `GET /healthz`. Status 503 while requests are refused. A full attempt table alone gives 200, because active keys
 * still work.
 */
export type HealthView =
  | { status: 'ok'; providers: Provider[]; problems?: never }
  | { status: 'degraded'; providers: Provider[]; problems: HealthProblem[] }
