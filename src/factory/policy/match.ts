import type { Requirement } from '../../protocol/model.ts'
import { getRoleForPrincipal } from '../../protocol/worker.ts'
import type { MismatchReason } from './decision.ts'
import { matchesNormalizedName, type NormalizedName, toNormalizedName } from './normalized-name.ts'
import type { RouteContext, RoutingPolicy } from './schema.ts'

/** A route context with its values normalized for matching. */
export interface MatchSubject {
  context: RouteContext
  repo: string | null
  principal: NormalizedName
  requirementValue: NormalizedName
}

export const toMatchSubject = (context: RouteContext): MatchSubject => ({
  context,
  repo: context.repo.version === 'canonical' ? context.repo.canonical : null,
  principal: toNormalizedName(context.principal_id),
  requirementValue: toNormalizedName(context.model_requirement.value),
})

/** Returns the first reason why the policy does not match `subject`, or null if it matches. */
export function getMismatchReason({ enabled, match }: RoutingPolicy, subject: MatchSubject): MismatchReason | null {
  const { context, repo } = subject
  if (!enabled) return 'policy-disabled'
  if (match.repo_ids.length > 0) {
    if (repo === null) return 'repo-identity-not-canonical'
    if (!match.repo_ids.includes(repo)) return 'repo-not-in-set'
  }
  if (!matchesList(match.repo_classes, context.repo_class)) return 'repo-class-not-in-set'
  if (!matchesList(match.roles, context.worker_role))
    return context.worker_role ? 'role-not-in-set' : 'role-not-canonical'
  if (!matchesPrincipal(match.principal_ids, subject.principal)) return 'principal-not-in-set'
  if (!matchesRequirement(match.model_requirements, subject)) return 'requirement-not-in-set'
  return matchesList(match.request_faces, context.request_face) ? null : 'request-face-not-in-set'
}

/** Equivalent to `getMismatchReason(policy, subject) === null`, but runs the most selective checks first. */
export const matchesPolicy = (policy: RoutingPolicy, subject: MatchSubject): boolean =>
  matchesPrincipal(policy.match.principal_ids, subject.principal) &&
  matchesRequirement(policy.match.model_requirements, subject) &&
  getMismatchReason(policy, subject) === null

/** Returns a predicate for whether a policy can match any spawn of `principalId`. */
export function createPrincipalFilter(principalId: string): (policy: RoutingPolicy) => boolean {
  const [role, principal] = [getRoleForPrincipal(principalId), toNormalizedName(principalId)]
  return ({ match }) => matchesList(match.roles, role) && matchesPrincipal(match.principal_ids, principal)
}

/** Returns a predicate for whether a policy is enabled and can match any spawn of the canonical repository `repo`. */
export const createRepositoryFilter =
  (repo: string, repoClass: RouteContext['repo_class']) =>
  ({ enabled, match }: RoutingPolicy): boolean =>
    enabled && matchesList(match.repo_ids, repo) && matchesList(match.repo_classes, repoClass)

const matchesList = (list: ReadonlyArray<string | null>, value: string | null): boolean =>
  list.length === 0 || list.includes(value)

function matchesPrincipal(list: string[], principal: NormalizedName): boolean {
  for (const principalId of list) if (matchesNormalizedName(principalId, principal)) return true
  return list.length === 0
}

function matchesRequirement(list: Requirement[], { context, requirementValue }: MatchSubject): boolean {
  for (const { kind, value } of list)
    if (matchesNormalizedName(value, requirementValue) && kind === context.model_requirement.kind) return true
  return list.length === 0
}
