import {
  getLegacyAccountId,
  getProviderForModel,
  MAX_MODEL_LENGTH,
  type Provider,
  providerSchema,
} from '../../protocol/model.ts'
import { normalizeName, truncateCodePoints } from '../../protocol/text.ts'
import {
  findHarnessName,
  getHarness,
  getHarnessName,
  type HarnessSelection,
  listSpawnApis,
} from '../harnesses/registry.ts'
import type { LegacyRoute } from '../policy/schema.ts'
import type { SpawnProvider } from '../settings/schema.ts'
import { findGatewayAccount, getUnboundModel } from './account-selection.ts'
import type { Capability } from './aliases.ts'
import { getLocalZaiKey } from './child-env.ts'
import type { SpawnHost } from './host.ts'

export type SpawnInvocationMode = 'agentic' | 'one-shot' | 'director'

/** The routing inputs of a spawn request. */
export interface SpawnIntent extends HarnessSelection {
  invocationMode: SpawnInvocationMode
  principal: string
  provider?: SpawnProvider
  capability?: Capability
  creditFailover?: boolean
  maxCostUsd?: number
}

export type { SpawnHost }

export interface LegacyRouteResult {
  provider: SpawnProvider
  argv: readonly string[]
  route: LegacyRoute
}

/**
 * Applies the legacy settings in order: role provider, fleet ratchet, repository provider, credit failover. The result
 * routes unenforced spawns, and is the resolver's input for enforced ones.
 */
export function resolveLegacyRoute(intent: SpawnIntent, host: SpawnHost): LegacyRouteResult {
  const { settings, repo } = host
  const principal = normalizeName(intent.principal)
  const roleProvider = intent.provider ?? repo.role_providers[principal] ?? settings.role_providers[principal]
  const failoverModel = settings.credit_failover_model
  const harness = getHarness(intent)
  const canUseZai = harness.readsAnthropicEnv && getLocalZaiKey(host) !== ''
  const needsFailover = intent.creditFailover && listSpawnApis(intent).includes('anthropic-messages')
  let { argv } = intent
  let provider = roleProvider ?? 'claude'
  let mechanism: LegacyRoute['mechanism'] = roleProvider ? 'role-dial' : 'default'
  const steps = roleProvider ? [`role-dial=${roleProvider}`] : []

  const applyOverride = (overrideMechanism: LegacyRoute['mechanism'], targetProvider: SpawnProvider, model = '') => {
    if (targetProvider !== provider) mechanism = overrideMechanism
    provider = targetProvider
    if (model) argv = harness.setRequestedModel(argv, model)
    steps.push(`${overrideMechanism}=${targetProvider}`)
  }

  if (provider === 'claude' && isCoveredByRatchet(intent, host)) applyOverride('fleet-ratchet', 'gateway')
  if (provider === 'claude' && repo.repo_provider === 'gateway')
    applyOverride('repo-provider', 'gateway', repo.repo_model)
  if (provider === 'claude' && repo.repo_provider === 'zai' && canUseZai)
    applyOverride('repo-provider', 'zai', repo.repo_model || failoverModel)
  if (needsFailover && provider === 'gateway') applyOverride('credit-failover', 'gateway', failoverModel)
  if (needsFailover && provider === 'claude' && canUseZai) applyOverride('credit-failover', 'zai', failoverModel)

  const account = provider === 'gateway' ? findGatewayAccount(intent, host, argv) : undefined
  const providerBinding = account?.provider ?? getProviderBinding(provider, intent, host, argv)
  const route: LegacyRoute = {
    provider_binding: providerBinding,
    account_id: account?.id ?? getLegacyAccountId(providerBinding),
    // Truncated in the record only; `argv` keeps the full id.
    model: truncateCodePoints(harness.getRequestedModel(argv), MAX_MODEL_LENGTH),
    transport: getTransport(provider, intent.invocationMode),
    mechanism,
    mechanism_detail: steps.join(' '),
  }
  return { provider, argv, route }
}

/** The ratchet always covers Claude Code, and the other known agents once there is an accounts file. */
export function isCoveredByRatchet(intent: HarnessSelection, { settings }: SpawnHost): boolean {
  const isClaudeCode = getHarnessName(intent) === 'claude' || findHarnessName(intent.argv[0] ?? '') === 'claude'
  const isOtherAgent = getHarnessName(intent) !== 'generic' && settings.gateway_accounts_file !== ''
  return settings.gateway_fleet_ratchet_enabled && (isClaudeCode || isOtherAgent)
}

/** Returns the provider of a spawn that has no gateway account. */
function getProviderBinding(
  provider: SpawnProvider,
  intent: SpawnIntent,
  host: SpawnHost,
  argv: readonly string[],
): Provider {
  const harness = getHarness(intent)
  if (provider === 'zai') return 'zai-harness'
  if (provider !== 'claude' && harness.readsAnthropicEnv)
    return getProviderForModel(getUnboundModel(intent, host, argv))
  return providerSchema.safeParse(harness.getDirectProvider(argv, intent.api)).data ?? 'unknown'
}

function getTransport(provider: SpawnProvider, invocationMode: SpawnInvocationMode): LegacyRoute['transport'] {
  if (provider === 'gateway') return 'gateway'
  return provider !== 'claude' && invocationMode === 'one-shot' ? 'direct-http' : 'harness-direct'
}
