import type { Env, Ports } from '../../../ports.ts'
import { type Money, toUsd } from '../../../protocol/money.ts'
import { redactValue } from '../../../protocol/secrets.ts'
import {
  createGatewayClient,
  describeGatewayError,
  type GatewayClient,
  type GatewayError,
} from '../../gateway-client.ts'
import { createRepositoryFilter } from '../../policy/match.ts'
import { filterPolicySet } from '../../policy/policy-set.ts'
import type { PolicyView } from '../../policy/schema.ts'
import type { RepoSettings, Settings } from '../../settings/schema.ts'
import { getWorkspacePaths } from '../../workspace/paths.ts'
import type { ShadowPayload } from '../shadow.ts'
import { createEmptyUsage, createUsagePricer, type Usage, UsageCollector } from './costs.ts'
import { getReplayKey, type ReplayResult, replaySpawn } from './replay.ts'
import { type ReadProgress, readShadowRecords } from './shadow-reader.ts'

/** Beyond this many groups, further principals share one row per repository and result. */
const MAX_GROUPS = 10_000
const MAX_SAMPLE_SPAWN_IDS = 3
const PROJECTION_METHOD =
  "a moved spawn's recorded tokens are priced at its new model, although another model would use other tokens; a refused spawn costs nothing"

/** The spawns of one principal in one repository that have the same result. */
export interface BacktestRow extends ReplayResult {
  repo: string
  /** Null for the principals beyond the row limit. */
  principal: string | null
  spawn_count: number
  sample_spawn_ids: string[]
  /** Both costs are null if the gateway metered none of these spawns. */
  recorded_cost_usd: number | null
  projected_cost_usd: number | null
}

export interface Backtest {
  spawn_count: number
  moved_count: number
  refused_count: number
  /** Both costs are null if `cost_problem` is set. */
  recorded_cost_usd: number | null
  projected_cost_usd: number | null
  projection: typeof PROJECTION_METHOD
  /** The spawns that did not use the gateway, or have no spawn id, and so are in neither cost. */
  unmetered_count: number
  /** The new models that have no rate. Their provider's fallback rate was used. */
  unpriced_models: string[]
  cost_problem: { cause: string; hint: string } | null
  unreadable_records: number
  /** The moved and refused spawns, most frequent first. */
  rows: BacktestRow[]
}

export interface BacktestInput {
  ports: Pick<Ports, 'disk' | 'network' | 'clock'>
  dataRoot: string
  env: Env
  settings: Settings
  /** The repositories to replay, each with the policies to test. */
  views: ReadonlyMap<RepoSettings, PolicyView>
  /** An ISO time. If omitted, every record is replayed. */
  since?: string
  /** Called after each batch of records. It may throw to cancel the backtest. */
  onProgress?(progress: ReadProgress, spawnCount: number): void
}

type Group = Omit<BacktestRow, 'recorded_cost_usd' | 'projected_cost_usd'> & { usage: Usage }

/** Replays the recorded spawns as if their repositories were enforced under `views`. Writes nothing. */
export async function runBacktest({
  ports,
  dataRoot,
  env,
  settings,
  views,
  since,
  onProgress,
}: BacktestInput): Promise<Backtest> {
  const groups = new Map<string, Group>()
  const groupsByReplayKey = new Map<string, Group>()
  const sources = [...views].map(([repo, { state, set }]) => {
    const host = { settings, repo, canonical: repo.name, env }
    const view = { state, set: filterPolicySet(set, createRepositoryFilter(repo.name, repo.gateway_repo_class)) }
    const findGroup = (payload: ShadowPayload): Group => {
      const result = replaySpawn(payload, host, view)
      const buildKey = (principal: string | null) =>
        JSON.stringify([repo.name, principal, result.effect === 'none' || result])
      const hasOwnRow =
        result.effect !== 'none' && (groups.size < MAX_GROUPS || groups.has(buildKey(payload.principal_id)))
      const principal = hasOwnRow ? payload.principal_id : null
      return groups.getOrInsert(buildKey(principal), {
        repo: repo.name,
        principal,
        ...result,
        spawn_count: 0,
        sample_spawn_ids: [],
        usage: createEmptyUsage(),
      })
    }
    const toReplayedSpawn = (payload: ShadowPayload, timeMs: number) => {
      if (groupsByReplayKey.size >= MAX_GROUPS) groupsByReplayKey.clear()
      const group = groupsByReplayKey.getOrInsertComputed(repo.name + getReplayKey(payload), () => findGroup(payload))
      return {
        timeMs,
        group,
        spawnId: payload.spawn_id,
        isGateway: payload.actual.transport === 'gateway',
        hasRun: !payload.refused,
      }
    }
    return { path: getWorkspacePaths(dataRoot, repo.name).shadow, convert: toReplayedSpawn }
  })

  const gateway = createGatewayClient({ baseUrl: settings.gateway_base_url, env, ports })
  const collector = new UsageCollector(gateway, views.size === 1 ? views.keys().next().value?.name : undefined)
  const progress = { readBytes: 0, totalBytes: 0, unreadableRecords: 0 }
  const counts = { spawn_count: 0, moved_count: 0, refused_count: 0, unmetered_count: 0 }
  for await (const spawns of readShadowRecords(ports.disk, sources, since ? Date.parse(since) : 0, progress)) {
    for (const { timeMs, group, spawnId, isGateway, hasRun } of spawns) {
      group.spawn_count += 1
      counts.spawn_count += 1
      if (group.effect !== 'none') counts[group.effect === 'move' ? 'moved_count' : 'refused_count'] += 1
      if (spawnId && group.sample_spawn_ids.length < MAX_SAMPLE_SPAWN_IDS) group.sample_spawn_ids.push(spawnId)
      if (hasRun && spawnId && isGateway) collector.addSpawn(spawnId, timeMs, group.usage)
      else if (hasRun) counts.unmetered_count += 1
    }
    await collector.collectUsageIfDue()
    onProgress?.(progress, counts.spawn_count)
  }
  await collector.collect()
  const costs = await priceGroups(gateway, settings, [...groups.values()], collector.error)
  return redactValue({
    ...counts,
    ...costs,
    projection: PROJECTION_METHOD,
    unreadable_records: progress.unreadableRecords,
  })
}

async function priceGroups(
  gateway: GatewayClient,
  settings: Settings,
  groups: Group[],
  spendError: GatewayError | null,
) {
  const priceUsage = createUsagePricer(gateway)
  const unpricedModels = new Set<string>()
  const projectedCosts = new Map<Group, Money>()
  let error = spendError
  for (const group of groups) {
    const { effect, after, usage } = group
    const account = settings.accounts.find(({ id }) => 'account_id' in after && id === after.account_id)
    if (effect === 'none') projectedCosts.set(group, usage.cost)
    if (error || effect === 'none' || 'refused' in after || !after.model || account?.billing === 'flat_rate') continue
    const result = await priceUsage(usage, after.model, account?.provider)
    if ('source_state' in result) error = result
    else projectedCosts.set(group, result.cost)
    if ('isExact' in result && !result.isExact) unpricedModels.add(after.model)
  }
  const sumCosts = (selected: Group[]) => ({
    recorded_cost_usd: error ? null : toUsd(selected.reduce((sum, { usage }) => sum + usage.cost, 0n)),
    projected_cost_usd: error
      ? null
      : toUsd(selected.reduce((sum, group) => sum + (projectedCosts.get(group) ?? 0n), 0n)),
  })
  const rows = groups
    .filter(({ effect }) => effect !== 'none')
    .sort((left, right) => right.spawn_count - left.spawn_count)
    .map((group): BacktestRow => {
      const { usage, ...row } = group
      return {
        ...row,
        ...(usage.isMetered ? sumCosts([group]) : { recorded_cost_usd: null, projected_cost_usd: null }),
      }
    })
  const cost_problem = error && describeGatewayError(error, settings.gateway_base_url)
  return { ...sumCosts(groups), unpriced_models: [...unpricedModels], cost_problem, rows }
}
