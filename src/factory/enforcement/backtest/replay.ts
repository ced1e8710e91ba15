import { normalizeName } from '../../../protocol/text.ts'
import { getRoleForPrincipal } from '../../../protocol/worker.ts'
import { getHarness, HARNESS_NAMES } from '../../harnesses/registry.ts'
import type { PolicyView } from '../../policy/schema.ts'
import type { Capability } from '../../spawn/aliases.ts'
import type { SpawnHost, SpawnIntent } from '../../spawn/legacy-route.ts'
import { planSpawn } from '../../spawn/plan.ts'
import type { ShadowPayload } from '../shadow.ts'

/** Where a spawn ran or would run. `account_id` is null for a direct spawn, and `model` is null if it is unknown. */
export type BacktestRoute = { model: string | null; account_id: string | null } | { refused: string }

export interface ReplayResult {
  effect: 'move' | 'refuse' | 'none'
  /** The policy or guardrail that decides `after`. */
  policy_id: string | null
  before: BacktestRoute
  after: BacktestRoute
}

/** Returns a string that is equal for two records of one repository only if `replaySpawn` treats them alike. */
export function getReplayKey({ actual, agent, enforced, refused, model, proposed }: ShadowPayload): string {
  const { principal_id, worker_role, request_face, model_requirement } = proposed.explanation.context
  const enforcedRoute = enforced && [proposed.account_id, proposed.effective_model]
  return JSON.stringify([
    principal_id,
    worker_role,
    request_face,
    model_requirement,
    actual,
    agent,
    refused,
    model,
    enforcedRoute,
  ])
}

/** Plans the recorded spawn again, from its recorded legacy route, as if `host.repo` were enforced under `view`. */
export function replaySpawn(payload: ShadowPayload, host: SpawnHost, view: PolicyView): ReplayResult {
  const { actual, agent, proposed, enforced, refused } = payload
  const intent = rebuildIntent(payload)
  const harness = getHarness(intent)
  const argv = actual.model ? harness.setRequestedModel(intent.argv, actual.model) : intent.argv
  const isGateway = actual.transport === 'gateway'
  const provider =
    agent?.provider ?? (isGateway ? 'gateway' : actual.provider_binding === 'zai-harness' ? 'zai' : 'claude')
  const legacyResult = { provider, argv, route: actual }
  const plan = planSpawn(intent, host, view, { mode: 'enforced', legacyResult, recordedAgent: agent, brief: true })

  const legacyRoute = { model: plan.agent.model, account_id: isGateway ? actual.account_id : null }
  const getEnforcedRoute = () => ({
    model:
      payload.model ??
      harness.expandModel(proposed.effective_model ?? actual.model, host.env, host.settings.model_aliases),
    account_id: proposed.account_id,
  })
  const before = refused ? { refused } : enforced ? getEnforcedRoute() : legacyRoute
  const { result, policyId: policy_id } = plan
  // A refusal that policy did not cause, such as a missing z.ai key, would happen again.
  if (refused && !enforced && !(plan.enforced && result.kind === 'refused'))
    return { effect: 'none', policy_id: null, before, after: before }
  if (plan.enforced && result.kind === 'refused')
    return { effect: 'refuse', policy_id, before, after: { refused: result.refusal.reason } }
  const after = result.kind === 'bound' ? { model: result.model, account_id: result.decision.account_id } : legacyRoute
  const isSameRoute =
    !('refused' in before) &&
    before.account_id === after.account_id &&
    // An agent whose model was unknown is pinned to its default, unless the policy chooses another.
    (before.model === null
      ? result.kind !== 'bound' || !result.modelChanged
      : normalizeName(before.model) === normalizeName(after.model ?? ''))
  return { effect: isSameRoute ? 'none' : 'move', policy_id, before, after }
}

function rebuildIntent({ agent, proposed }: ShadowPayload): SpawnIntent {
  const { principal_id, worker_role, request_face, model_requirement } = proposed.explanation.context
  // Only a director has a principal that names a role, and no role.
  const isDirector = !worker_role && getRoleForPrincipal(principal_id) !== null
  const harness = HARNESS_NAMES.find((name) => name === agent?.harness) ?? 'claude'
  return {
    argv: [harness],
    harness,
    api: agent?.api,
    principal: principal_id,
    invocationMode: isDirector ? 'director' : request_face === 'one-shot' ? 'one-shot' : 'agentic',
    capability: model_requirement.kind === 'capability' ? (model_requirement.value as Capability) : undefined,
  }
}
