import { getCanaryRepository, getEnforcementMode } from '../../factory/enforcement/mode.ts'
import { addHostPolicies } from '../../factory/policy/policy-set.ts'
import type { PolicySet, PolicyView, RoutingPolicy } from '../../factory/policy/schema.ts'
import {
  findRepository,
  type RepoSettings,
  readSettings,
  requireRepository,
  type Settings,
} from '../../factory/settings/settings.ts'
import {
  addScopeToHint,
  createMutationError,
  getCorruptionError,
  type MutationError,
} from '../../factory/workspace/mutation-error.ts'
import { HOST_WORKSPACE } from '../../factory/workspace/paths.ts'
import { createSnapshotSource, type SnapshotSource } from '../../factory/workspace/policy-view.ts'
import { openWorkspace, type Workspace } from '../../factory/workspace/workspace.ts'
import { nodePorts } from '../../node/ports.ts'
import type { Ports } from '../../ports.ts'
import { Failure } from '../../protocol/failure.ts'
import { formatPlural } from '../../protocol/format.ts'
import { buildSuggestionHint } from '../../protocol/suggest.ts'
import { resolveDataRoot } from '../options.ts'
import { printToStderr } from '../output.ts'

export interface PolicyFlags {
  dataRoot?: string
  repo?: string
  host?: boolean
  json?: boolean
}

export interface ReadFlags extends PolicyFlags {
  revision?: number
}

/** The workspace that a command operates on. */
export interface Target {
  ports: Ports
  dataRoot: string
  settings: Settings
  /** Null for the host workspace. */
  repo: RepoSettings | null
  workspace: Workspace
  readSnapshot: SnapshotSource
}

export interface WorkspaceView extends PolicyView {
  /** The cause if a workspace of this view is corrupt; otherwise null. */
  corruptionError: MutationError | null
}

/**
 * Opens the host workspace with `flags.host`; otherwise that of `flags.repo`, or of `defaultRepo` if `--repo` is omitted
 * and `defaultRepo` is configured.
 */
export async function openTarget(flags: PolicyFlags, defaultRepo = ''): Promise<Target> {
  const ports = nodePorts()
  const dataRoot = resolveDataRoot(flags)
  const settings = await readSettings(ports.disk, dataRoot)
  const repo = flags.host
    ? null
    : requireRepository(settings, flags.repo ?? findRepository(settings, defaultRepo)?.name)
  if (settings.gateway_enforcement_canary_repo.trim() !== '' && !settings.repos[getCanaryRepository(settings) ?? ''])
    printToStderr(
      'warning: gateway_enforcement_canary_repo is not a listed owner/repo, so it arms nothing; see `hfroute canary status`',
    )
  const workspace = openWorkspace({ ports, dataRoot, repo: repo?.name ?? HOST_WORKSPACE })
  return { ports, dataRoot, settings, repo, workspace, readSnapshot: createSnapshotSource(ports.disk, dataRoot) }
}

/** Reads the policy set of `target` at `revision`, or the current one if `revision` is undefined. */
export async function readWorkspaceView({ workspace }: Target, revision?: number): Promise<WorkspaceView> {
  const snapshot = await workspace.read()
  if (revision === undefined || (snapshot.state === 'ok' && snapshot.set.revision === revision))
    return { ...snapshot, corruptionError: getCorruptionError(snapshot, workspace.repo) }
  const set = await workspace.getPolicySetAtRevision(revision)
  if (set) return { state: 'ok', set, corruptionError: null }
  const hint = '`hfroute policy history` shows the revisions'
  throw toFailure(
    addScopeToHint(
      createMutationError('unknown-revision', `the history has no revision ${revision}`, { hint }),
      workspace.repo,
    ),
  )
}

/**
 * Reads the policies that route the spawns of `flags.repo`: its own and the host's. `flags.revision` applies to the
 * workspace of `target`.
 */
export async function readRoutingView(
  target: Target,
  flags: ReadFlags,
): Promise<WorkspaceView & { repo: RepoSettings }> {
  const repo = target.repo ?? requireRepository(target.settings, flags.repo)
  const selected = await readWorkspaceView(target, flags.revision)
  const otherName = target.repo ? HOST_WORKSPACE : repo.name
  const other = await target.readSnapshot(otherName)
  const view = target.repo ? addHostPolicies(selected, other) : addHostPolicies(other, selected)
  return { ...view, repo, corruptionError: selected.corruptionError ?? getCorruptionError(other, otherName) }
}

export const toFailure = ({ code, detail, hint }: { code: string; detail: string; hint: string }): Failure =>
  new Failure('refused', `${detail} (${code})`, hint)

export function createPolicyNotFoundError(id: string, policies: readonly RoutingPolicy[]): MutationError {
  const ids = policies.map((policy) => policy.id)
  const hint = ids.length > 0 ? buildSuggestionHint(id, ids) : 'there are none yet; add one with `hfroute policy apply`'
  return createMutationError('policy-not-found', `there is no policy "${id}"`, { hint })
}

const MODE_DESCRIPTIONS = {
  off: 'the canary is not armed for it',
  canary: 'the canary is armed for it',
  enforced: 'it is enforced',
}

export function formatHeadline({ settings, repo }: Pick<Target, 'settings' | 'repo'>, set: PolicySet): string {
  if (!repo) return `The host policies at revision ${set.revision}; ${describeEnforcedCount(settings)}.`
  return `${repo.name} at ${formatRevisions(set)}; ${MODE_DESCRIPTIONS[getEnforcementMode(settings, repo.name)]}.`
}

export const formatRevisions = ({ revision, host }: PolicySet): string =>
  `revision ${revision}${host ? `, with the host policies at revision ${host.revision}` : ''}`

export function describeEnforcedCount(settings: Settings): string {
  const names = Object.keys(settings.repos)
  const enforcedCount = names.filter((name) => getEnforcementMode(settings, name) !== 'off').length
  return `${enforcedCount} of ${formatPlural(names.length, 'repository', 'repositories')} ${enforcedCount === 1 ? 'is' : 'are'} enforced`
}
