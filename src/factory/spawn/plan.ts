import { MAX_REQUIREMENT_LENGTH, type Provider } from '../../protocol/model.ts'
import { truncateCodePoints } from '../../protocol/text.ts'
import { type EnforcementMode, getEnforcementMode } from '../enforcement/mode.ts'
import { claudeCodeHarness } from '../harnesses/claude-code.ts'
import { getHarness, listSpawnApis } from '../harnesses/registry.ts'
import { buildRouteContext } from '../policy/context.ts'
import type { RouteDecision } from '../policy/decision.ts'
import { type ResolveOptions, resolveRoute } from '../policy/resolve.ts'
import type { LegacyRoute, PolicyView, RouteContext } from '../policy/schema.ts'
import { listAccounts } from '../policy/scope.ts'
import { type AgentDescription, describeAgent } from './agent-description.ts'
import { getModelRequirement } from './aliases.ts'
import { getLocalZaiKey } from './child-env.ts'
import { checkDirectSpawn } from './direct-spawn.ts'
import { type LegacyRouteResult, resolveLegacyRoute, type SpawnHost, type SpawnIntent } from './legacy-route.ts'
import { type BoundPlan, bindModel } from './model-binding.ts'
import { type RejectedPlan, rejectRoute } from './rejection.ts'

export type SpawnPlanResult =
  | RejectedPlan
  | BoundPlan
  | { kind: 'unbound'; argv: string[]; model: string | null; provider: Provider }
  | { kind: 'direct'; argv: string[]; model: string | null; provider: Provider | null; isDirectZai: boolean }

export interface SpawnPlan {
  legacy: LegacyRoute
  agent: AgentDescription
  /** The resolver's decision, whether or not it is enforced. Null if no policy was read. */
  decision: RouteDecision | null
  /** Policy produced `result`: a bound key, or a refusal. */
  enforced: boolean
  /** The policy or guardrail that produced `result`, if any. */
  policyId: string | null
  result: SpawnPlanResult
}

export interface PlanOptions extends Pick<ResolveOptions, 'brief'> {
  /** Replaces the mode in the settings, to find out what enforcement would do. */
  mode?: EnforcementMode
  /** Replaces the result of `resolveLegacyRoute`. */
  legacyResult?: LegacyRouteResult
  /** Replaces what this host's environment implies about the agent, for replaying a recorded spawn. */
  recordedAgent?: AgentDescription
}

/** Returns the mode for this spawn. The canary does not cover a spawn that names its repository by the slug. */
export function getSpawnEnforcementMode({ settings, repo, canonical }: SpawnHost): EnforcementMode {
  const mode = getEnforcementMode(settings, repo.name)
  return mode === 'canary' && canonical === null ? 'off' : mode
}

/**
 * Computes the complete routing plan. Pure, and shared by spawning, `policy explain`, the blast radius and the backtest,
 * so that they cannot diverge. `view` may be null only if the mode is `off`.
 */
export function planSpawn(
  intent: SpawnIntent,
  host: SpawnHost,
  view: PolicyView | null,
  options: PlanOptions = {},
): SpawnPlan {
  const {
    mode = getSpawnEnforcementMode(host),
    legacyResult = resolveLegacyRoute(intent, host),
    recordedAgent,
    brief,
  } = options
  const legacy = legacyResult.route
  if (!view && mode !== 'off') throw new Error(`view must not be null when the enforcement mode is ${mode}`)
  const harness = getHarness(intent)
  const agent = recordedAgent ?? describeAgent(intent, host, legacyResult)
  const expandModel = (model: string) =>
    harness.expandModel(
      (model === legacy.model && recordedAgent?.model) || model,
      host.env,
      host.settings.model_aliases,
    )
  const repo = mode === 'enforced' ? host.repo.name : (host.canonical ?? host.repo.slug)
  const resolution =
    view && resolveRoute(buildSpawnRouteContext(intent, host, repo, legacyResult), view, { expandModel, brief })
  const common = { legacy, agent, decision: resolution?.decision ?? null }

  // Enforcement never changes the transport: it binds a gateway spawn, and can only refuse a direct one.
  const rejection = resolution && mode === 'enforced' && checkDirectSpawn(legacy, agent, resolution)
  if (rejection) return { ...common, enforced: true, ...rejection }
  if (resolution && mode !== 'off' && legacy.transport === 'gateway') {
    const { guardrail_id, policy_id } = resolution.decision
    const result = bindModel(intent, legacyResult.argv, resolution, expandModel)
    return { ...common, enforced: true, policyId: guardrail_id ?? policy_id, result }
  }
  return {
    ...common,
    enforced: false,
    policyId: null,
    result: planUnenforcedSpawn(intent, host, legacyResult, agent.model),
  }
}

function buildSpawnRouteContext(
  intent: SpawnIntent,
  { settings, repo }: SpawnHost,
  repoIdentity: string,
  legacyResult: LegacyRouteResult,
): RouteContext {
  const { kind, value } = getModelRequirement(
    getHarness(intent).getRequestedModel(legacyResult.argv),
    intent.capability,
  )
  const context = buildRouteContext(
    { repo: repoIdentity, repoClass: repo.gateway_repo_class, accounts: listAccounts(settings) },
    {
      principalId: intent.principal,
      invocationMode: intent.invocationMode === 'one-shot' ? 'one-shot' : 'agentic',
      // Truncated so that the spawn can be recorded. `bindModel` rejects a longer id.
      requirement: { kind, value: truncateCodePoints(value, MAX_REQUIREMENT_LENGTH) },
      legacyRoute: legacyResult.route,
      apis: listSpawnApis(intent),
    },
  )
  return intent.invocationMode === 'director' ? { ...context, worker_role: null } : context
}

function planUnenforcedSpawn(
  intent: SpawnIntent,
  host: SpawnHost,
  { provider, route, argv: legacyArgv }: LegacyRouteResult,
  model: string | null,
): SpawnPlanResult {
  const argv = [...legacyArgv]
  const { invocationMode } = intent
  const providerBinding = route.provider_binding
  if (provider === 'gateway') return { kind: 'unbound', argv, model, provider: providerBinding }
  if (provider === 'kimi' || provider === 'openrouter') {
    if (invocationMode === 'one-shot') return { kind: 'direct', argv, model, provider: null, isDirectZai: false }
    const cause = `the provider ${provider} serves one-shot spawns only`
    return rejectRoute('provider-needs-one-shot', cause, 'add --one-shot, or use claude, gateway or zai')
  }
  // The Claude CLI has no z.ai backend. Without an endpoint override it would bill Anthropic for a spawn recorded as
  // z.ai.
  const isDirectZai =
    provider === 'zai' &&
    (invocationMode !== 'one-shot' || [...argv, intent.harness ?? ''].some(claudeCodeHarness.matchesProgram))
  if (!isDirectZai || getLocalZaiKey(host))
    return { kind: 'direct', argv, model, provider: providerBinding, isDirectZai }
  const hint =
    'export a ZAI_API_KEY or ZAI_CODING_PLAN_KEY that no account names, or use the provider gateway with a glm model'
  return rejectRoute('zai-key-missing', 'the provider is zai, and this host has no z.ai key', hint, 'held')
}
