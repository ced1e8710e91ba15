import { formatIsoTime } from '../../io/time.ts'
import type { Env, Ports } from '../../ports.ts'
import { Failure } from '../../protocol/failure.ts'
import { normalizeName } from '../../protocol/text.ts'
import { generateUlid } from '../../protocol/tokens.ts'
import { buildShadowPayload } from '../enforcement/shadow.ts'
import { readSettings, requireRepository } from '../settings/settings.ts'
import { appendChainRecord } from '../workspace/chain-append.ts'
import { getWorkspacePaths } from '../workspace/paths.ts'
import { readPolicyView, type SnapshotSource } from '../workspace/policy-view.ts'
import { buildDirectZaiEnv, getInheritableEnv, omitProviderVariables } from './child-env.ts'
import { type PreparedSpawn, prepareGatewaySpawn } from './gateway-spawn.ts'
import { parseSpawnRequest } from './intent.ts'
import { checkLaunch } from './launch-checks.ts'
import type { SpawnHost } from './legacy-route.ts'
import { getSpawnEnforcementMode, planSpawn } from './plan.ts'
import { CANCELLED_REJECTION, SpawnRefused } from './rejection.ts'
import type { LeaseRequest, Route } from './types.ts'
import { getUnenforcedWarning } from './unenforced-warning.ts'

export interface SpawnerContext {
  dataRoot: string
  env: Env
  ports: Ports
  readSnapshot: SnapshotSource
}

/** Runs the steps before launch, for every invocation mode: legacy route, shadow record, enforcement, mint. */
export async function prepareSpawn(factory: SpawnerContext, request: LeaseRequest): Promise<PreparedSpawn> {
  const { ports, dataRoot } = factory
  const intent = parseSpawnRequest(request)
  const warnings: string[] = []
  const emitWarning = (warning: string) => {
    warnings.push(warning)
    ports.log.warn({ principal: intent.principal }, warning)
    try {
      request.onWarning?.(warning)
    } catch {
      // An exception from `onWarning` must not prevent the key from being revoked.
    }
  }

  const host = await loadSpawnHost(factory, request)
  const { settings, repo } = host

  // Read the snapshot once, so that the enforced decision is the one in the shadow record.
  const needsPolicy = settings.gateway_route_shadow_enabled || getSpawnEnforcementMode(host) !== 'off'
  const plan = planSpawn(intent, host, needsPolicy ? await readPolicyView(factory.readSnapshot, repo.name) : null)
  const { decision } = plan
  const result = checkLaunch(intent, host, plan.result)
  const unenforcedWarning = getUnenforcedWarning(intent, host, plan)
  if (unenforcedWarning) emitWarning(unenforcedWarning)
  const spawnId = generateUlid(ports.clock.nowMs(), ports.entropy)
  if (decision && settings.gateway_route_shadow_enabled) {
    const payload = buildShadowPayload({ ...plan, decision }, request, spawnId, formatIsoTime(ports.clock.nowMs()))
    const problem = await appendChainRecord(ports, getWorkspacePaths(dataRoot, repo.name).shadow, payload)
    if (problem) emitWarning(`no shadow record was written: ${problem}`)
  }

  const decisionIds = decision && {
    decision_id: decision.decision_id,
    policy_id: plan.policyId,
  }
  if (result.kind === 'refused') throw new SpawnRefused(result.refusal, decisionIds)
  if (request.signal?.aborted) throw new SpawnRefused(CANCELLED_REJECTION, decisionIds)

  const route: Route = {
    spawnId,
    repo: repo.name,
    principal: intent.principal,
    enforced: plan.enforced,
    transport: plan.legacy.transport,
    model: result.model,
    provider: result.provider,
    account: null,
    policyId: decisionIds?.policy_id ?? null,
    unenforcedPolicyId: plan.enforced ? null : (decision?.guardrail_id ?? decision?.policy_id ?? null),
    decisionId: decisionIds?.decision_id ?? null,
    keyId: null,
  }
  if (result.kind === 'direct') {
    const inheritedEnv = getInheritableEnv(host)
    const routeEnv = result.isDirectZai ? buildDirectZaiEnv(host) : {}
    const env = result.isDirectZai ? { ...omitProviderVariables(inheritedEnv), ...routeEnv } : inheritedEnv
    return { route, argv: result.argv, env, routeEnv, releaseLease: async () => ({ route, receipt: null, warnings }) }
  }
  const accountId = result.kind === 'bound' ? result.decision.account_id : plan.legacy.account_id
  const spawn = { request, intent, host, plan: result, accountId, route, warnings, emitWarning }
  const preparedSpawn = await prepareGatewaySpawn(factory, spawn)
  if ('stage' in preparedSpawn) throw new SpawnRefused(preparedSpawn, decisionIds)
  return preparedSpawn
}

async function loadSpawnHost({ ports, dataRoot, env }: SpawnerContext, request: LeaseRequest): Promise<SpawnHost> {
  const settings = await readSettings(ports.disk, dataRoot).catch((error: unknown) => {
    if (!(error instanceof Failure)) throw error
    // Fail closed: unreadable settings must not be treated as a disarmed canary.
    const { message: cause, hint } = error
    throw new SpawnRefused({ stage: 'route', reason: 'settings-unreadable', outcome: 'held', cause, hint }, null)
  })
  const repo = requireRepository(settings, request.repo)
  const canonical = normalizeName(request.repo ?? '') === repo.slug ? null : repo.name
  return { settings, repo, canonical, env: { ...env, ...request.env } }
}
