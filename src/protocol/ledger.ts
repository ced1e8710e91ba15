import type { ApiName } from './api.ts'
import type { Provider } from './model.ts'
import type { RepoClass } from './repo.ts'

export const LEDGER_SCHEMA_VERSION = 1

const REQUEST_STATUSES = ['completed', 'client-aborted', 'upstream-error', 'refused', 'interrupted'] as const
export type RequestStatus = (typeof REQUEST_STATUSES)[number]

export interface LedgerPrincipal {
  kind: string
  id: string
  spawn_id: string | null
  session_id: string | null
  issue_number: number | null
  pr_number: number | null
}

/** Counts as Anthropic defines them, on every API. */
export interface TokenCounts {
  /** Excludes cache reads and cache writes. */
  input_tokens: number
  output_tokens: number
  cache_read_input_tokens: number
  cache_creation_input_tokens: number
  /** The part of `cache_creation_input_tokens` that has a one-hour TTL. */
  cache_creation_1h_input_tokens: number
  /** The part of `cache_creation_input_tokens` that has a 12-hour TTL. Present only in a `UsageItem`. */
  cache_creation_12h_input_tokens?: number
  web_search_requests: number
}

/** A part of a request's usage that is billed at one set of rates. */
export interface UsageItem extends TokenCounts {
  model: string
  /** One of `PRICING_MODES`. Absent for the standard rates. */
  mode?: string
  inference_geo?: 'us'
}

/** One upstream attempt of a request that failed over. */
export interface LedgerAttempt {
  account_id: string
  /** Null if the account sent no response. */
  status_code: number | null
  /** Null if the attempt did not fail for a cause of the account. */
  cause: string | null
}

/**
 * One authenticated request. No field can contain a token or a prompt. Rows from version 0.1.0 lack `repo`,
 * `account_id`, `api`, `upstream_request_id` and `estimated_cost_usd`.
 */
export interface LedgerRow extends TokenCounts {
  schema_version: typeof LEDGER_SCHEMA_VERSION
  request_id: string
  source: 'gateway'
  key_id: string
  principal: LedgerPrincipal
  /** Canonical, or null if the key has only a slug. */
  repo: string | null
  repo_slug: string
  repo_class: RepoClass
  body_capture_policy: 'metadata-only' | 'full'
  /** When the request arrived. */
  timestamp: string
  latency_ms: number
  /** 499 if the client disconnected before a status was sent. */
  status_code: number
  status: RequestStatus
  upstream_provider: Provider
  /** The account of the last attempt or, if there was none, the key's current account. */
  account_id: string
  api: ApiName
  /** The provider's `request-id` or `x-request-id` response header. */
  upstream_request_id: string | null
  /** Present only after a failover. It includes the last attempt. */
  attempts?: LedgerAttempt[]
  /** Without the query string. */
  path: string
  model_requested: string | null
  model_served: string | null
  /** Present only if the row's counts and model do not determine its cost. The counts are the sums of these items. */
  usage_items?: UsageItem[]
  completed: boolean
  client_aborted: boolean
  observer_malformed_events: number
  body_capture_id: string | null
  body_capture_complete: boolean | null
  usage_complete: boolean
  /** Exact: 0 if the provider did not bill the request, and null if usage is incomplete or a rate is unknown. */
  cost_usd: number | null
  /** Non-null exactly when `cost_usd` is null. */
  estimated_cost_usd: number | null
  /** Present only on a flat-rate account: the exact or estimated cost at metered rates. */
  list_cost_usd?: number
  cost_unknown: boolean
  mint_decision_id: string | null
  route_decision_id: string | null
  policy_id: string | null
  policy_revision: number | null
  /** The refusal code, if `status` is `refused`. */
  refusal_reason: string | null
  /** The failure code, if `status` is `interrupted`, or `upstream-error` without an error status. */
  failure_reason: string | null
}
