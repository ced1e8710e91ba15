import { findDirectViolation } from '../policy/guardrails.ts'
import { DECISION_HINTS } from '../policy/messages.ts'
import type { Resolution } from '../policy/resolve.ts'
import type { LegacyRoute } from '../policy/schema.ts'
import type { AgentDescription } from './agent-description.ts'
import { rejectDecision } from './model-binding.ts'
import { type RejectedPlan, rejectRoute } from './rejection.ts'

/**
 * Evaluates a spawn that does not use the gateway, or whose agent would ignore it. Returns its rejection and the policy
 * that caused it, or null.
 */
export function checkDirectSpawn(
  route: LegacyRoute,
  agent: AgentDescription,
  { decision, guardrails, bypassPolicyId }: Resolution,
): { policyId: string | null; result: RejectedPlan } | null {
  const { unconfigured_agent: agentName, direct_provider: provider = route.provider_binding } = agent
  if (route.transport === 'gateway' && !agentName) return null
  // Without readable policies, a guardrail cannot be ruled out.
  if (decision.reason === 'snapshot-unavailable')
    return { policyId: null, result: rejectDecision(decision, route.model) }
  const { principal_id, accounts } = decision.explanation.context
  const harnessHint = agentName && `add --harness ${agentName}, or name the agent that the command starts instead`
  if (bypassPolicyId) {
    const cause = `policy ${bypassPolicyId} requires the gateway, and ${principal_id} would call ${provider} directly`
    const hint = 'add --provider gateway, or set gateway_fleet_ratchet_enabled or role_providers in hfroute.json'
    return { policyId: bypassPolicyId, result: rejectRoute('direct-bypass-forbidden', cause, harnessHint ?? hint) }
  }
  for (const model of [agent.model, ...(agent.direct_models ?? [])]) {
    const guardrail = findDirectViolation(guardrails, { provider, model }, accounts)
    if (!guardrail) continue
    const cause = `guardrail ${guardrail.id} blocks ${principal_id} calling ${provider} directly with ${model ?? 'an unknown model'}`
    const hint = harnessHint ?? DECISION_HINTS['guardrail-violation'] ?? ''
    return { policyId: guardrail.id, result: rejectRoute('guardrail-violation', cause, hint) }
  }
  return null
}
