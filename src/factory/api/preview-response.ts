import type { Requirement } from '../../protocol/model.ts'
import { redactValue } from '../../protocol/secrets.ts'
import { computeEditEffect } from '../operations/edit-effect.ts'
import { buildMatrix, diffMatrices, type Matrix } from '../policy/matrix.ts'
import { addHostPolicies } from '../policy/policy-set.ts'
import type { PolicySet } from '../policy/schema.ts'
import { getRouteScope } from '../policy/scope.ts'
import type { RepoSettings, Settings } from '../settings/settings.ts'
import { HOST_WORKSPACE } from '../workspace/paths.ts'
import type { MutationPreview } from '../workspace/preview.ts'
import { redactResponse } from './policy-set-cache.ts'
import type { FactoryContext } from './request.ts'
import type { PreviewResponse } from './wire.ts'

interface PreviewOptions {
  /** The edited repository, or null for the host workspace. */
  repo: RepoSettings | null
  /** The repository of the two matrices. If null, they have no cells. */
  matrixRepo: RepoSettings | null
  expectedRevision: number
  requirements: readonly Requirement[]
  brief: boolean
}

/** Combines `preview` with its effect, and the routing matrix before and after the mutation. */
export async function buildPreviewResponse(
  { env, ports, readSnapshot }: FactoryContext,
  settings: Settings,
  preview: MutationPreview,
  { repo, matrixRepo, ...options }: PreviewOptions,
): Promise<PreviewResponse> {
  const { state, set } = preview.before
  const { refusal } = preview
  const otherSnapshot = matrixRepo && (await readSnapshot(repo ? HOST_WORKSPACE : matrixRepo.name))
  const buildEditedMatrix = (editedSet: PolicySet): Matrix => {
    if (!matrixRepo || !otherSnapshot)
      return {
        repo: HOST_WORKSPACE,
        policy_revision: editedSet.revision,
        snapshot_hash: editedSet.content_hash,
        snapshot_state: state,
        cells: [],
      }
    const edited = { state, set: editedSet }
    const view = repo ? addHostPolicies(edited, otherSnapshot) : addHostPolicies(otherSnapshot, edited)
    return buildMatrix(getRouteScope(settings, matrixRepo, env), view.set, view.state, options.requirements)
  }
  const before = buildEditedMatrix(set)
  const after = preview.rejection ? before : buildEditedMatrix(preview.after)
  const cells = diffMatrices(before, after)
  const response = {
    writable: refusal === null,
    stale: preview.stale,
    rejection: preview.rejection?.code ?? null,
    refusal,
    expected_revision: options.expectedRevision,
    next_revision: preview.after.revision,
    issues: preview.issues,
    ...(await computeEditEffect({ settings, env, clock: ports.clock, readSnapshot }, repo, preview)),
    before: options.brief ? { ...before, cells: [] } : before,
    after: options.brief ? { ...after, cells: [] } : after,
    cells: options.brief ? cells.filter(({ changed }) => changed) : cells,
  }
  // A host preview quotes the policies of many workspaces, any of which may have been edited by hand.
  return repo && otherSnapshot
    ? redactResponse(otherSnapshot.set, redactResponse(set, response))
    : redactValue(response)
}
