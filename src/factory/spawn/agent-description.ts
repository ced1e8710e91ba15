import { PROVIDER_DEFAULTS } from '../../protocol/account.ts'
import type { ApiName } from '../../protocol/api.ts'
import { FAMILY_PROVIDER } from '../../protocol/model.ts'
import type { Harness } from '../harnesses/harness.ts'
import { findUnconfiguredAgent, getHarness, getHarnessName, type HarnessName } from '../harnesses/registry.ts'
import { DEFAULT_MODEL_ALIASES, type SpawnProvider } from '../settings/schema.ts'
import type { SpawnHost } from './host.ts'
import type { LegacyRouteResult, SpawnIntent } from './legacy-route.ts'

/** Each `CLAUDE_CODE_USE_<name>` makes Claude Code call that provider instead of Anthropic. */
const CLOUD_PROVIDERS = ['BEDROCK', 'VERTEX', 'FOUNDRY', 'MANTLE']

/** What a spawn's program and environment imply about its legacy route. It is recorded for the backtest. */
export interface AgentDescription {
  harness: HarnessName
  api?: ApiName
  provider: SpawnProvider
  /** The concrete id that the legacy route is expected to use, or null if it is unknown. */
  model: string | null
  /** An agent in the command line that `harness` does not connect to the gateway. */
  unconfigured_agent?: HarnessName
  /** The provider that the agent calls directly, if that is not the `provider_binding` of its legacy route. */
  direct_provider?: string
  /** The models besides `model` that the agent may call directly. Null is an unknown model. */
  direct_models?: Array<string | null>
}

export function describeAgent(intent: SpawnIntent, host: SpawnHost, legacy: LegacyRouteResult): AgentDescription {
  const { provider, argv, route } = legacy
  const model = getHarness(intent).getExpectedModel(argv, host.env, host.settings.model_aliases)
  const agent: AgentDescription = { harness: getHarnessName(intent), api: intent.api, provider, model }
  const unconfiguredAgent = findUnconfiguredAgent(intent)
  if (unconfiguredAgent) agent.unconfigured_agent = unconfiguredAgent
  else if (provider === 'gateway') return agent

  const harness = getHarness({ argv, harness: unconfiguredAgent ?? agent.harness })
  const directProvider = getDirectProvider(harness, intent, host, legacy)
  if (directProvider !== route.provider_binding) agent.direct_provider = directProvider
  const otherModels = listDirectModels(harness, argv, host).filter((otherModel) => otherModel !== model)
  if (otherModels.length > 0) agent.direct_models = [...new Set(otherModels)]
  return agent
}

function getDirectProvider(
  harness: Harness,
  { api }: SpawnIntent,
  host: SpawnHost,
  { provider, argv, route }: LegacyRouteResult,
): string {
  if (harness.readsAnthropicEnv && provider === 'zai') return route.provider_binding
  if (harness.readsAnthropicEnv && (provider === 'kimi' || provider === 'openrouter')) return provider
  const ownProvider = harness.getDirectProvider(argv, api)
  return (ownProvider === FAMILY_PROVIDER && findInheritedProvider(host)) || ownProvider
}

/** Only a bound key makes an agent follow `model_aliases`, so an alias may also resolve to its built-in id. */
const listDirectModels = (harness: Harness, argv: readonly string[], { env, settings }: SpawnHost) =>
  [settings.model_aliases, DEFAULT_MODEL_ALIASES].flatMap((aliases) => [
    harness.getExpectedModel(argv, env, aliases),
    ...(harness.listSecondaryModels?.(argv) ?? []).map((model) => harness.expandModel(model, env, aliases)),
  ])

/** Returns the provider that `env` selects in place of Anthropic. An unknown base URL is identified by its host. */
function findInheritedProvider({ env, settings }: SpawnHost): string | undefined {
  const cloudProvider = CLOUD_PROVIDERS.find((name) => !/^(?:|0|false)$/i.test(env[`CLAUDE_CODE_USE_${name}`] ?? ''))
  if (cloudProvider) return cloudProvider.toLowerCase()
  if (!env.ANTHROPIC_BASE_URL?.trim()) return undefined
  const host = URL.parse(env.ANTHROPIC_BASE_URL)?.host || 'unknown'
  const defaults = Object.entries(PROVIDER_DEFAULTS).map(([provider, { base_url }]) => ({ provider, base_url }))
  return (
    [...defaults, ...settings.accounts].find(({ base_url }) => URL.parse(base_url)?.host === host)?.provider ?? host
  )
}
