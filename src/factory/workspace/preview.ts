import { describeIssue } from '../policy/messages.ts'
import type { PolicySet, RoutingPolicy } from '../policy/schema.ts'
import { type PolicyIssue, validatePolicies } from '../policy/validate.ts'
import { assessWorkspace, type WorkspaceState } from './assess.ts'
import { diffPolicies, type PolicyChange } from './diff.ts'
import type { MutationRequest } from './mutation.ts'
import { addScopeToHint, createMutationError, isMutationError, type MutationError } from './mutation-error.ts'
import { planEdit } from './plan.ts'
import type { Snapshot } from './read.ts'
import { createPolicySet } from './snapshot.ts'

export interface MutationPreview {
  before: Snapshot
  /** Equal to `before.set` if `rejection` is not null. */
  after: PolicySet
  changes: PolicyChange[]
  stale: boolean
  /** Why no new set could be planned. */
  rejection: MutationError | null
  issues: PolicyIssue[]
  /** The error that `apply` would return now, or null if it would succeed. */
  refusal: MutationError | null
}

/**
 * Evaluates `request` for both preview and write. Checks corruption, the revision, the mutation, then the resulting
 * set. Pure.
 */
export function evaluateMutation(
  repo: string,
  observation: WorkspaceState,
  request: MutationRequest,
  rollbackTarget: readonly RoutingPolicy[] | null,
): MutationPreview {
  const before = observation.snapshot
  const { revision, policies } = before.set
  const stale = request.expected_revision !== revision
  const staleDetail = `expected revision ${request.expected_revision}, but revision ${revision} is current`
  const staleError = stale ? createMutationError('stale-revision', staleDetail, { actual_revision: revision }) : null

  const [corruptionError] = assessWorkspace(observation).problems
  const planned = corruptionError ?? planEdit(repo, policies, request, rollbackTarget)
  if (isMutationError(planned)) {
    const error = addScopeToHint(corruptionError ?? staleError ?? planned, repo)
    return { before, after: before.set, changes: [], stale, rejection: planned, issues: [], refusal: error }
  }

  // HydraFlow restarts at revision 1 after losing a snapshot, so `highestRevision` can exceed the current `revision`.
  const after = createPolicySet(Math.max(revision, observation.audit.highestRevision) + 1, planned)
  const issues = validatePolicies(after.policies)
  const [firstIssue] = issues
  const validationError =
    firstIssue && createMutationError('validation-failed', `policy ${describeIssue(firstIssue)}`, { issues })
  const changes = diffPolicies(policies, after.policies)
  return { before, after, changes, stale, rejection: null, issues, refusal: staleError ?? validationError ?? null }
}
