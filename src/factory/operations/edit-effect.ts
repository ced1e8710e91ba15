import { runTimeSliced } from '../../io/time.ts'
import type { Clock, Env } from '../../ports.ts'
import { allowsRepository } from '../../protocol/account.ts'
import { formatList } from '../policy/format.ts'
import { createRepositoryFilter } from '../policy/match.ts'
import { addHostPolicies } from '../policy/policy-set.ts'
import {
  diffRoutes,
  diffRoutesByPrincipal,
  MAX_COST,
  type PolicyEdit,
  type RouteChanges,
} from '../policy/route-diff.ts'
import type { PolicySet, PolicyView, RoutingPolicy } from '../policy/schema.ts'
import { getRouteScope } from '../policy/scope.ts'
import { getPolicyWarnings, type PolicyWarning } from '../policy/warnings.ts'
import type { RepoSettings, Settings } from '../settings/settings.ts'
import { DEFAULT_PRINCIPAL } from '../spawn/intent.ts'
import { type PolicyChange, summarizeChanges } from '../workspace/diff.ts'
import { HOST_WORKSPACE } from '../workspace/paths.ts'
import type { SnapshotSource } from '../workspace/policy-view.ts'
import type { MutationPreview } from '../workspace/preview.ts'
import type { PolicyDiff } from '../workspace/record.ts'

/** A repository's share of `MAX_COST` is at least this, which covers every role under a few hundred policies. */
const MIN_REPOSITORY_COST = 1_000_000

/** Route changes that `repos` have in common. A repository can be in several of these, for different principals. */
export interface RepositoryRouteChanges extends RouteChanges {
  repos: string[]
}

/** What saving an edit would change. The CLI prints it, and the preview route returns it to the console. */
export interface EditEffect extends RouteChanges {
  diff: PolicyDiff
  changes: PolicyChange[]
  /** For a host edit only, whose `moves` is empty. A repository with no change is omitted. */
  repositories?: RepositoryRouteChanges[]
  /** For the added and changed policies only. */
  warnings: PolicyWarning[]
}

export interface EditContext {
  settings: Settings
  env: Env
  clock: Clock
  readSnapshot: SnapshotSource
}

/** Computes the effect of `preview`, an edit of `repo`, or of the host policies if `repo` is null. Not redacted. */
export async function computeEditEffect(
  context: EditContext,
  repo: RepoSettings | null,
  preview: MutationPreview,
): Promise<EditEffect> {
  const { settings, env, readSnapshot } = context
  const { before, after, changes } = preview
  const writtenPolicies = changes.flatMap((change) => change.after ?? [])
  const touched = [...changes.flatMap((change) => change.before ?? []), ...writtenPolicies]
  const common = { diff: summarizeChanges(changes), changes }
  if (repo) {
    const host = await readSnapshot(HOST_WORKSPACE)
    const edit = { before: combineSets(before.set, host.set), after: combineSets(after, host.set), touched }
    const scope = getRouteScope(settings, repo, env)
    return {
      ...common,
      ...diffRoutes(scope, edit, getSamples(settings)),
      warnings: getPolicyWarnings(writtenPolicies, scope),
    }
  }

  const canBeAffected = ({ name, gateway_repo_class }: RepoSettings) =>
    touched.some(createRepositoryFilter(name, gateway_repo_class))
  const ownSets = new Map<RepoSettings, PolicySet>()
  for (const candidate of Object.values(settings.repos).filter(canBeAffected))
    ownSets.set(candidate, (await readSnapshot(candidate.name)).set)
  const repositories = await runTimeSliced(
    context.clock,
    diffEachRepository(context, ownSets, { before: before.set, after, touched }),
  )
  const exhaustive = repositories.every((entry) => entry.exhaustive)
  return { ...common, moves: [], exhaustive, repositories, warnings: getHostWarnings(context, writtenPolicies) }
}

// The other workspace counts as empty while it is corrupt, so that the preview still shows what this edit does.
const toView = (set: PolicySet): PolicyView => ({ state: 'ok', set })
const combineSets = (ownSet: PolicySet, hostSet: PolicySet): PolicySet =>
  addHostPolicies(toView(ownSet), toView(hostSet)).set

/** The spawns that no policy names: a principal with no role, and one concrete model per legacy provider. */
const getSamples = (settings: Settings) => ({
  principal: DEFAULT_PRINCIPAL,
  models: ['haiku', settings.credit_failover_model],
})

function* diffEachRepository(
  { settings, env }: EditContext,
  ownSets: Map<RepoSettings, PolicySet>,
  hostEdit: PolicyEdit,
): Generator<void, RepositoryRouteChanges[]> {
  const maxCost = Math.max(MIN_REPOSITORY_COST, MAX_COST / ownSets.size)
  const cachesByAllowedAccounts = new Map<string, Map<string, RouteChanges>>()
  const contentKeys = new Map<RouteChanges, string>()
  const entriesByContent = new Map<string, RepositoryRouteChanges>()
  for (const [repo, ownSet] of ownSets) {
    const edit = {
      ...hostEdit,
      before: combineSets(ownSet, hostEdit.before),
      after: combineSets(ownSet, hostEdit.after),
    }
    const allowedAccounts = settings.accounts.map((account) => allowsRepository(account, repo.name)).join()
    const cache = cachesByAllowedAccounts.getOrInsert(allowedAccounts, new Map())
    for (const changes of diffRoutesByPrincipal(getRouteScope(settings, repo, env), edit, getSamples(settings), {
      maxCost,
      cache,
    })) {
      if (changes.moves.length === 0 && changes.exhaustive) continue
      const key = contentKeys.getOrInsertComputed(changes, () => JSON.stringify(changes))
      entriesByContent.getOrInsertComputed(key, () => ({ repos: [], ...changes })).repos.push(repo.name)
    }
    yield
  }
  return [...Map.groupBy(entriesByContent.values(), ({ repos }) => repos.join()).values()].map((entries) => ({
    repos: [...new Set(entries[0]?.repos)],
    moves: entries.flatMap(({ moves }) => moves),
    exhaustive: entries.every(({ exhaustive }) => exhaustive),
  }))
}

function getHostWarnings({ settings, env }: EditContext, policies: RoutingPolicy[]): PolicyWarning[] {
  const scope = getRouteScope(settings, { name: HOST_WORKSPACE, gateway_repo_class: 'personal' }, env)
  // An account's `repo_ids` is evaluated per repository, in `repositories`.
  const accounts = scope.accounts.map((account) => ({ ...account, repo_ids: [] }))
  const unlistedRepoWarnings = policies.flatMap(({ id, match }): PolicyWarning[] => {
    const names = match.repo_ids.filter((name) => !settings.repos[name])
    const detail = `names ${formatList(names)} in repo_ids, which hfroute.json does not list`
    return names.length > 0 ? [{ code: 'never-matches', policy_id: id, detail }] : []
  })
  return [...unlistedRepoWarnings, ...getPolicyWarnings(policies, { ...scope, accounts })]
}
