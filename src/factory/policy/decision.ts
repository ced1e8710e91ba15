import type { FailoverCause } from '../../protocol/account.ts'
import type { Provider } from '../../protocol/model.ts'
import type { RouteContext, SnapshotState } from './schema.ts'

export type DecisionReason =
  | 'matched-policy'
  | 'no-policy-applies'
  | 'no-legacy-route'
  | 'snapshot-unavailable'
  | 'policy-conflict'
  | 'capability-unmapped'
  | 'literal-family-unsatisfiable'
  | 'model-not-allowed'
  | 'no-eligible-account'
  | 'guardrail-violation'

export type MismatchReason =
  | 'policy-disabled'
  | 'repo-identity-not-canonical'
  | 'repo-not-in-set'
  | 'repo-class-not-in-set'
  | 'role-not-canonical'
  | 'role-not-in-set'
  | 'principal-not-in-set'
  | 'requirement-not-in-set'
  | 'request-face-not-in-set'

export type MatchReason = MismatchReason | 'matched' | 'outranked' | 'guardrail'

export type AccountReason =
  | 'not-configured'
  | 'administrative-disabled'
  | 'administrative-draining'
  | 'provider-lock-mismatch'
  | 'not-in-pool'
  | 'anthropic-lane-required'
  | 'model-lane-mismatch'
  | 'repo-not-allowed'
  | 'api-not-served'
  | 'model-not-served'
  | 'guardrail-violation'

export interface ConsideredPolicy {
  policy_id: string
  precedence_level: number
  priority: number
  matched: boolean
  reason: MatchReason
  /** Absent for a policy of the repository. */
  scope?: 'host'
}

export interface RejectedAccount {
  account_id: string
  reason: AccountReason
  guardrail_id?: string
}

/** A mapped, fallback or additional model that the key will not be able to call. */
export interface RejectedModel {
  model: string
  reason: 'no-eligible-account' | 'guardrail-violation'
  guardrail_id?: string
}

/** The fields that a v3 mint adds to the bound model. The models are concrete ids that every guardrail allows. */
export interface KeyGrant {
  account_pool: string[]
  fallback_on?: FailoverCause[]
  fallback_models?: string[]
  additional_models?: string[]
}

export interface Explanation {
  context: RouteContext
  /** In rank order, and only the first 200. */
  considered: ConsideredPolicy[]
  eligible_account_ids: string[]
  rejected_accounts: RejectedAccount[]
  conflicting_policy_ids: string[]
  /** The guardrails that match. Like `rejected_models`, it is absent if it would be empty. */
  guardrail_ids?: string[]
  rejected_models?: RejectedModel[]
}

/** The selected account and model, or the reason why the spawn is held or rejected. */
export type Route =
  | {
      outcome: 'selected'
      reason: 'matched-policy' | 'no-policy-applies'
      account_id: string
      provider_binding: Provider
      /** Null keeps the requested model. */
      effective_model: string | null
      guardrail_id?: never
    }
  | {
      outcome: 'held' | 'rejected'
      reason: Exclude<DecisionReason, 'matched-policy' | 'no-policy-applies'>
      account_id: null
      provider_binding: null
      effective_model: null
      /** The guardrail that left no route, for `guardrail-violation`. */
      guardrail_id?: string
    }

/** The policy or fallback that produced the decision. */
export interface DecisionSource {
  policy_source: 'managed-policy' | 'legacy-compatibility' | 'none'
  policy_id: string | null
  precedence_level: number | null
  precedence_priority: number | null
  /** Present if `policy_id` is a host policy. */
  policy_scope?: 'host'
}

export type RouteDecision = Route &
  DecisionSource & {
    schema_version: 1
    decision_id: string
    policy_revision: number
    snapshot_hash: string
    snapshot_state: SnapshotState
    /** These three are present if host policies exist, or their workspace is corrupt. */
    host_revision?: number
    host_snapshot_hash?: string
    host_snapshot_state?: SnapshotState
    explanation: Explanation
  }
