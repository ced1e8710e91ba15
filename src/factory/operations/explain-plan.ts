import type { RouteDecision } from '../policy/decision.ts'
import type { PolicyView } from '../policy/schema.ts'
import { checkLaunch } from '../spawn/launch-checks.ts'
import { resolveLegacyRoute, type SpawnHost, type SpawnIntent } from '../spawn/legacy-route.ts'
import { planSpawn, type SpawnPlan, type SpawnPlanResult } from '../spawn/plan.ts'
import type { SpawnRejection } from '../spawn/rejection.ts'

export interface ExplainedPlan {
  /** The plan under the current settings. */
  plan: SpawnPlan
  /** The resolver's answer: the result of `plan` if it is enforced, else what the canary would do on the gateway. */
  result: SpawnPlanResult
  decision: RouteDecision
  /** For a direct spawn that is not enforced: the refusal that `hfroute enforcement enable` would cause, if any. */
  enforcedRefusal: SpawnRejection | null
}

/** Plans `intent` as a spawn does, and also reports what policy would do with it where it is not enforced. */
export function explainPlan(intent: SpawnIntent, host: SpawnHost, view: PolicyView): ExplainedPlan {
  const plan = planSpawn(intent, host, view)
  const decision = plan.decision as RouteDecision
  if (plan.enforced) return { plan, decision, result: checkLaunch(intent, host, plan.result), enforcedRefusal: null }

  const enforcedPlan = planSpawn(intent, host, view, { mode: 'enforced' })
  if (plan.legacy.transport === 'gateway')
    return { plan, decision, result: checkLaunch(intent, host, enforcedPlan.result), enforcedRefusal: null }
  const enforcedRefusal =
    enforcedPlan.enforced && enforcedPlan.result.kind === 'refused' ? enforcedPlan.result.refusal : null
  if (decision.reason === 'no-policy-applies') return { plan, decision, result: plan.result, enforcedRefusal }
  const legacyResult = resolveLegacyRoute(intent, host)
  const gatewayResult = { ...legacyResult, route: { ...legacyResult.route, transport: 'gateway' as const } }
  const { result } = planSpawn(intent, host, view, { mode: 'canary', legacyResult: gatewayResult })
  return { plan, decision, result, enforcedRefusal }
}
