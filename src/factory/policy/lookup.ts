import { getRequirementKey, type Requirement } from '../../protocol/model.ts'
import { normalizeName } from '../../protocol/text.ts'
import { createPrincipalFilter } from './match.ts'
import type { RoutingPolicy } from './schema.ts'

/** Returns a lookup of the `policies` that list a key or, by `getKeys`, list none. The order is not preserved. */
function indexPolicies(policies: readonly RoutingPolicy[], getKeys: (policy: RoutingPolicy) => string[]) {
  const wildcardPolicies: RoutingPolicy[] = []
  const policiesByKey = new Map<string, RoutingPolicy[]>()
  for (const policy of policies) {
    const keys = getKeys(policy)
    if (keys.length === 0) wildcardPolicies.push(policy)
    for (const key of new Set(keys)) policiesByKey.getOrInsert(key, []).push(policy)
  }
  return (key: string): RoutingPolicy[] => policiesByKey.get(key)?.concat(wildcardPolicies) ?? wildcardPolicies
}

/** Returns a lookup of the `policies` that can match a principal. Omitting the rest is faster and changes no result. */
export function indexByPrincipal(policies: readonly RoutingPolicy[]): (principal: string) => RoutingPolicy[] {
  const getCandidates = indexPolicies(policies, ({ match }) =>
    match.principal_ids.length > 0 ? match.principal_ids.map(normalizeName) : match.roles,
  )
  return (principal) => getCandidates(normalizeName(principal)).filter(createPrincipalFilter(principal))
}

/** Like `indexByPrincipal`, for a model requirement. */
export function indexByRequirement(policies: readonly RoutingPolicy[]): (requirement: Requirement) => RoutingPolicy[] {
  const getCandidates = indexPolicies(policies, ({ match }) => match.model_requirements.map(getRequirementKey))
  return (requirement) => getCandidates(getRequirementKey(requirement))
}
