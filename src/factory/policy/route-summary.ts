import type { KeyGrant, RouteDecision } from './decision.ts'
import type { Resolution } from './resolve.ts'

export type CellState = 'unavailable' | 'unmanaged' | 'managed' | 'held' | 'rejected'

type DecisionFields = 'reason' | 'policy_id' | 'policy_scope' | 'account_id' | 'effective_model' | 'guardrail_id'

/** The route of one kind of spawn, as the matrix and the preview of an edit show it. */
export interface RouteSummary extends Pick<RouteDecision, DecisionFields> {
  state: CellState
  /** The accounts and models that the key may use besides `account_id` and `effective_model`. */
  grant?: KeyGrant
  /** The policy whose `forbid_direct_bypass` applies. */
  bypass_policy_id?: string
}

export function summarizeRoute({ decision, grant, bypassPolicyId }: Resolution): RouteSummary {
  const { reason, policy_id, policy_scope, account_id, effective_model, guardrail_id } = decision
  const summary: RouteSummary = { state: getCellState(decision), reason, policy_id, account_id, effective_model }
  if (policy_scope) summary.policy_scope = policy_scope
  if (guardrail_id) summary.guardrail_id = guardrail_id
  if (grant) summary.grant = grant
  if (bypassPolicyId) summary.bypass_policy_id = bypassPolicyId
  return summary
}

export function getCellState({ reason, policy_source, outcome }: RouteDecision): CellState {
  if (reason === 'snapshot-unavailable') return 'unavailable'
  if (reason === 'guardrail-violation') return 'rejected'
  if (policy_source !== 'managed-policy') return 'unmanaged'
  return outcome === 'selected' ? 'managed' : outcome
}
