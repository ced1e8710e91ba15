import { addHostPolicies } from '../policy/policy-set.ts'
import type { PolicySet, PolicyView } from '../policy/schema.ts'
import type { RepoSettings } from '../settings/schema.ts'
import { getCorruptionError, type MutationError } from '../workspace/mutation-error.ts'
import { HOST_WORKSPACE } from '../workspace/paths.ts'
import type { SnapshotSource } from '../workspace/policy-view.ts'

/**
 * Returns the policies to backtest for each of `repos`: the saved ones, with `draft.set` in place of the workspace
 * `draft.workspace`. Returns an error if one of the other workspaces is corrupt.
 */
export async function readBacktestViews(
  readSnapshot: SnapshotSource,
  repos: readonly RepoSettings[],
  draft: { workspace: string; set: PolicySet } | null,
): Promise<Map<RepoSettings, PolicyView> | MutationError> {
  const readView = async (name: string): Promise<PolicyView | MutationError> => {
    if (draft?.workspace === name) return { state: 'ok', set: draft.set }
    const snapshot = await readSnapshot(name)
    const error = getCorruptionError(snapshot, name)
    return error ? { ...error, detail: name === HOST_WORKSPACE ? error.detail : `${name}: ${error.detail}` } : snapshot
  }
  const host = await readView(HOST_WORKSPACE)
  if ('code' in host) return host
  const views = new Map<RepoSettings, PolicyView>()
  for (const repo of repos) {
    const view = await readView(repo.name)
    if ('code' in view) return view
    views.set(repo, addHostPolicies(view, host))
  }
  return views
}
