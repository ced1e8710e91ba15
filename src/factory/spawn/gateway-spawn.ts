import type { Env, Ports } from '../../ports.ts'
import { type ApiName, DEFAULT_API } from '../../protocol/api.ts'
import { createGatewayClient } from '../gateway-client.ts'
import { findUnconfiguredAgent, getHarness } from '../harnesses/registry.ts'
import { findCommonApi, listGatewayAccounts } from './account-selection.ts'
import { buildNoProxyEnv, getInheritableEnv, omitProviderVariables } from './child-env.ts'
import type { SpawnHost } from './host.ts'
import { type LeasedKey, mintKey, revokeKey } from './lease.ts'
import type { SpawnIntent } from './legacy-route.ts'
import { buildMintRequest, type GatewayPlan } from './mint-request.ts'
import { applyReceipt } from './receipt.ts'
import { CANCELLED_REJECTION, type SpawnRejection } from './rejection.ts'
import type { Lease, LeaseRequest, LeaseResult, Route } from './types.ts'

export interface PreparedSpawn extends Omit<Lease, 'signal'> {
  /** Revokes the key. Idempotent: later calls return the first call's result. */
  releaseLease(): Promise<LeaseResult>
}

export interface GatewaySpawn {
  request: LeaseRequest
  intent: SpawnIntent
  host: SpawnHost
  plan: GatewayPlan
  /** The account that the plan selected. The gateway may lease another. */
  accountId: string
  route: Route
  warnings: string[]
  emitWarning(warning: string): void
}

/** Mints the spawn's key and builds its command line and environment. No key remains active after a rejection. */
export async function prepareGatewaySpawn(
  { env, ports }: { env: Env; ports: Ports },
  spawn: GatewaySpawn,
): Promise<PreparedSpawn | SpawnRejection> {
  const { request, intent, host, plan, route, warnings, emitWarning } = spawn
  const { settings } = host
  const { maxCostUsd } = request
  const findAccount = (accountId: string) => listGatewayAccounts(settings).find(({ id }) => id === accountId)
  const plannedAccount = findAccount(spawn.accountId)
  const api = (plannedAccount && findCommonApi(intent, plannedAccount)) ?? DEFAULT_API
  const agent = findUnconfiguredAgent(intent)
  if (agent) emitWarning(`if this command starts ${agent}, it will not use the gateway; add --harness ${agent}`)

  const gateway = createGatewayClient({ baseUrl: settings.gateway_base_url, env, ports })
  const keyClient = { gateway, clock: ports.clock, warn: emitWarning }
  const ttlOptions = { settingSeconds: settings.gateway_key_ttl_seconds, timeoutSeconds: request.timeoutSeconds }
  const key = await mintKey(keyClient, buildMintRequest(plan, host, request, route, api), ttlOptions)
  if ('stage' in key) return key

  const account = key.accountId ?? spawn.accountId
  const model = plan.kind === 'bound' ? (key.fallbackModel ?? plan.model) : plan.model
  const toRoute = (leasedRoute: Route): Route => ({
    ...leasedRoute,
    provider: findAccount(leasedRoute.account ?? '')?.provider ?? leasedRoute.provider,
  })
  const leasedRoute = toRoute({ ...route, model, account, keyId: key.id, ...(maxCostUsd && { maxCostUsd }) })
  let pendingRelease: Promise<LeaseResult> | undefined
  const releaseLease = () => {
    pendingRelease ??= revokeKey(keyClient, key.id).then((receipt) => ({
      route: toRoute(applyReceipt(leasedRoute, receipt)),
      receipt,
      warnings,
    }))
    return pendingRelease
  }
  try {
    // The mint request is not aborted, because only its response identifies the key to revoke.
    if (request.signal?.aborted) return await releaseLease().then(() => CANCELLED_REJECTION)
    if (key.fallbackModel) emitWarning(`no account for ${plan.model} is available, so this spawn uses ${model}`)
    if (maxCostUsd && findAccount(account)?.billing === 'flat_rate')
      emitWarning(`account ${account} has a flat rate, so its requests do not count towards the cost limit`)
    return { ...buildLaunch(spawn, key, api), route: leasedRoute, releaseLease }
  } catch (error) {
    await releaseLease()
    throw error
  }
}

function buildLaunch({ request, intent, host, plan, route }: GatewaySpawn, key: LeasedKey, api: ApiName) {
  const harness = getHarness(intent)
  const { fallbackModel, token } = key
  const inheritedEnv = getInheritableEnv(host)
  const baseUrl = (request.gatewayUrl ?? host.settings.gateway_base_url).replace(/\/$/, '')
  const launchConfig = harness.buildLaunchConfig({
    argv: fallbackModel ? harness.setRequestedModel(plan.argv, fallbackModel) : plan.argv,
    env: inheritedEnv,
    aliases: host.settings.model_aliases,
    baseUrl,
    token,
    spawnId: route.spawnId,
    api,
    binding:
      plan.kind === 'bound'
        ? {
            model: fallbackModel ?? plan.model,
            modelChanged: plan.modelChanged || fallbackModel !== undefined,
            additionalModels: plan.grant?.additional_models ?? [],
          }
        : null,
  })
  const routeEnv = { ...launchConfig.env, ...buildNoProxyEnv(inheritedEnv, baseUrl) }
  return { argv: [...launchConfig.argv], env: { ...omitProviderVariables(inheritedEnv), ...routeEnv }, routeEnv }
}
