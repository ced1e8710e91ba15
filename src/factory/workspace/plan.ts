import { findSecret, REDACTION_PREFIX } from '../../protocol/secrets.ts'
import { MAX_POLICIES, type RoutingPolicy } from '../policy/schema.ts'
import { MAX_SET_BYTES, type MutationRequest } from './mutation.ts'
import { createMutationError, isMutationError, type MutationError } from './mutation-error.ts'
import { HOST_WORKSPACE } from './paths.ts'

type Policies = readonly RoutingPolicy[]

/**
 * Whether the workspace `repo` may write the policy. The host workspace may write any. A repository's may write those
 * scoped to exactly that repository; any other policy in it is inherited, so it applies but is read-only.
 */
export const isEditable = ({ match, system_safety }: RoutingPolicy, repo: string): boolean =>
  repo === HOST_WORKSPACE ||
  (match.repo_ids.length === 1 && match.repo_ids[0] === repo && match.repo_classes.length === 0 && !system_safety)

/**
 * Returns the policies that result from applying `request` to `current`, before set-level validation. Pure.
 * `target` is the set at a rollback's target revision, or null if the history has no such revision.
 */
export function planEdit(
  repo: string,
  current: Policies,
  request: MutationRequest,
  target: Policies | null = null,
): Policies | MutationError {
  const next = applyMutation(repo, current, request, target)
  // A manually edited set that exceeds a limit can still be reduced, or have policies disabled.
  if (isMutationError(next) || request.kind === 'disable' || next.length < current.length) return next
  return checkSizeLimits(next) ?? next
}

export function checkSizeLimits(policies: Policies): MutationError | null {
  if (policies.length > MAX_POLICIES)
    return createMutationError('too-many-policies', `a workspace holds at most ${MAX_POLICIES} policies`)
  if (Buffer.byteLength(JSON.stringify(policies)) > MAX_SET_BYTES)
    return createMutationError(
      'too-many-policies',
      `a workspace holds at most ${MAX_SET_BYTES / 2 ** 20} MB of policies`,
    )
  return null
}

function applyMutation(repo: string, current: Policies, request: MutationRequest, target: Policies | null) {
  const { kind, policy, policies, policy_id, target_revision } = request
  const createMalformedError = (detail: string) => createMutationError('malformed-mutation', `${kind} ${detail}`)
  switch (kind) {
    case 'rollback':
      if (typeof target_revision !== 'number') return createMalformedError('needs target_revision')
      return rollBackPolicies(repo, current, target_revision, target)
    case 'disable':
      return policy_id ? disablePolicy(repo, current, policy_id) : createMalformedError('needs policy_id')
    case 'apply':
      if (!policies?.length) return createMalformedError('needs a non-empty policies array')
      if (new Set(policies.map(({ id }) => id)).size < policies.length)
        return createMalformedError('names one policy id twice')
      return upsertPolicies(repo, current, policies, kind)
    default:
      if (!policy) return createMalformedError('needs policy')
      if (policy_id && policy_id !== policy.id)
        return createMalformedError('has a policy_id that is not the id of its policy')
      return upsertPolicies(repo, current, [policy], kind)
  }
}

function upsertPolicies(repo: string, current: Policies, incoming: Policies, kind: 'create' | 'update' | 'apply') {
  const existing = new Map(current.map((policy) => [policy.id, policy]))
  for (const policy of incoming) {
    const { id } = policy
    const existingPolicy = existing.get(id)
    if (!isEditable(policy, repo))
      return createMutationError(
        'out-of-scope',
        `policy "${id}" must have repo_ids ["${repo}"], no repo_classes and no system_safety`,
      )
    if (existingPolicy && kind === 'create')
      return createMutationError('policy-already-exists', `policy "${id}" already exists`)
    if (!existingPolicy && kind === 'update') return createNotFoundError(id)
    const error =
      existingPolicy && !isEditable(existingPolicy, repo) ? createInheritedPolicyError(id) : checkForCredentials(policy)
    if (error) return error
  }
  const replaced = new Set(incoming.map(({ id }) => existing.get(id)))
  return [...current.filter((policy) => !replaced.has(policy)), ...incoming]
}

/** Does not scan for secrets, so that an existing policy that contains one can be disabled. */
function disablePolicy(repo: string, current: Policies, id: string) {
  const existingPolicy = current.find((policy) => policy.id === id)
  if (!existingPolicy) return createNotFoundError(id)
  if (!isEditable(existingPolicy, repo)) return createInheritedPolicyError(id)
  return current.map((policy) => (policy === existingPolicy ? { ...existingPolicy, enabled: false } : policy))
}

/** Inherited policies keep their current values; otherwise a rollback would bypass the scope check. */
function rollBackPolicies(repo: string, current: Policies, revision: number, target: Policies | null) {
  if (!target) return createMutationError('unknown-revision', `the history has no revision ${revision}`)
  const editablePolicies = target.filter((policy) => isEditable(policy, repo))
  const redacted = editablePolicies.find((policy) => isRedacted(policy) || findSecret(policy))
  if (!redacted) return [...current.filter((policy) => !isEditable(policy, repo)), ...editablePolicies]
  const detail = `policy "${redacted.id}" held a secret at revision ${revision}, and a rollback cannot bring one back`
  return createMutationError('credential-shaped-value', detail, {
    hint: 'choose another revision, or recreate that policy',
  })
}

const createNotFoundError = (id: string) => createMutationError('policy-not-found', `there is no policy "${id}"`)
const createInheritedPolicyError = (id: string) =>
  createMutationError('out-of-scope', `policy "${id}" is inherited, so it is read-only here`)

export const isRedacted = (policy: RoutingPolicy): boolean => JSON.stringify(policy).includes(REDACTION_PREFIX)

function checkForCredentials(policy: RoutingPolicy): MutationError | null {
  const label = findSecret(policy)
  if (label)
    return createMutationError(
      'credential-shaped-value',
      `policy "${policy.id}" holds what looks like a secret (${label})`,
    )
  // Responses are redacted, so saving a policy copied from one would store the redaction marker as a value.
  if (!isRedacted(policy)) return null
  const hint = 'replace the redacted text with an account or model'
  return createMutationError('credential-shaped-value', `policy "${policy.id}" holds a redacted value`, { hint })
}
