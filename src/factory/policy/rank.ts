import { compareStrings } from '../../protocol/text.ts'
import { MAX_PRIORITY, type RoutingPolicy } from './schema.ts'

export const LEGACY_LEVEL = 9

/** Returns the precedence level, 1 to 8. A more specific `match` has a lower level, and the lower level wins. */
export function getPrecedenceLevel({ system_safety, match }: RoutingPolicy): number {
  if (system_safety) return 1
  const hasRoleMatch = match.roles.length > 0 || match.principal_ids.length > 0
  if (match.repo_ids.length > 0) return !hasRoleMatch ? 4 : match.model_requirements.length > 0 ? 2 : 3
  if (match.repo_classes.length > 0) return hasRoleMatch ? 5 : 6
  return hasRoleMatch || match.model_requirements.length > 0 ? 7 : 8
}

export interface RankedPolicy {
  policy: RoutingPolicy
  level: number
  priority: number
  id: string
  /** Index in `inRankOrder`. */
  rank: number
}

export interface PolicyIndex {
  inInputOrder: readonly RankedPolicy[]
  /** Sorted by level, then descending priority, then id. */
  inRankOrder: readonly RankedPolicy[]
}

/** Negative if `left` takes precedence, positive if `right` does, and 0 for a tie. */
export const comparePrecedence = (left: RankedPolicy, right: RankedPolicy): number =>
  left.level - right.level || right.priority - left.priority

/**
 * Removes the policies that can never win, because another outranks them for every requirement and invocation mode. All
 * of `policies` must match the spawn's repository and principal.
 */
export function dropOutrankedPolicies(policies: readonly RoutingPolicy[]): RoutingPolicy[] {
  const getScore = (policy: RoutingPolicy) => getPrecedenceLevel(policy) * (MAX_PRIORITY + 1) - policy.priority
  let bestScore = Number.POSITIVE_INFINITY
  for (const policy of policies)
    if (!policy.guardrail && policy.match.model_requirements.length + policy.match.request_faces.length === 0)
      bestScore = Math.min(bestScore, getScore(policy))
  return policies.filter((policy) => policy.guardrail || getScore(policy) <= bestScore)
}

const indexCache = new WeakMap<readonly RoutingPolicy[], PolicyIndex>()

/**
 * Returns the rank order of `policies`, cached per array because sorting costs far more than resolving. Callers may
 * mutate the array or its policies, so the sort keys are revalidated on every cache hit.
 */
export function getPolicyIndex(policies: readonly RoutingPolicy[]): PolicyIndex {
  const cached = indexCache.get(policies)
  if (cached && isIndexCurrent(cached.inInputOrder, policies)) return cached
  const inInputOrder = policies.map((policy) => ({
    policy,
    level: getPrecedenceLevel(policy),
    priority: policy.priority,
    id: policy.id,
    rank: 0,
  }))
  const inRankOrder = inInputOrder.toSorted(
    (left, right) => comparePrecedence(left, right) || compareStrings(left.id, right.id),
  )
  for (const [rank, entry] of inRankOrder.entries()) entry.rank = rank
  const index: PolicyIndex = { inInputOrder, inRankOrder }
  indexCache.set(policies, index)
  return index
}

const isIndexCurrent = (entries: readonly RankedPolicy[], policies: readonly RoutingPolicy[]): boolean =>
  entries.length === policies.length &&
  entries.every(
    ({ policy, level, priority, id }, position) =>
      policy === policies[position] &&
      policy.id === id &&
      policy.priority === priority &&
      getPrecedenceLevel(policy) === level,
  )
