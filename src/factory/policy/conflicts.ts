import { getRequirementKey } from '../../protocol/model.ts'
import { normalizeName } from '../../protocol/text.ts'
import { getActionKey } from './action-equality.ts'
import { getPrecedenceLevel } from './rank.ts'
import type { RoutingPolicy } from './schema.ts'

/** One getter per match dimension, returning a policy's normalized values. An empty list is a wildcard. */
const MATCH_DIMENSIONS: ReadonlyArray<(policy: RoutingPolicy) => string[]> = [
  (policy) => [`${getPrecedenceLevel(policy)}/${policy.priority}`],
  ({ match }) => match.repo_ids,
  ({ match }) => match.repo_classes,
  ({ match }) => match.roles,
  ({ match }) => match.principal_ids.map(normalizeName),
  ({ match }) => match.model_requirements.map(getRequirementKey),
  ({ match }) => match.request_faces,
]

/**
 * Yields, in input order, pairs of enabled policies with equal level and priority, overlapping matches and different
 * actions. Guardrails all apply, so they never conflict. Sets of policies are bigint bitmasks, so comparing one policy
 * with all others takes a few operations.
 */
export function* findConflictingPairs(
  allPolicies: readonly RoutingPolicy[],
): Generator<[RoutingPolicy, RoutingPolicy]> {
  const policies = allPolicies.filter((policy) => policy.enabled && !policy.guardrail)
  const dimensionIndexes = MATCH_DIMENSIONS.map((getValues) => buildOverlapIndex(policies.map(getValues)))
  const getSameActionMask = buildOverlapIndex(policies.map(({ action }) => [getActionKey(action)]))
  for (const [index, first] of policies.entries()) {
    const conflictMask = dimensionIndexes.reduce(
      (mask, getOverlapMask) => mask && mask & getOverlapMask(index),
      ~getSameActionMask(index),
    )
    let remainingMask = conflictMask >> BigInt(index)
    for (let offset = index; remainingMask !== 0n; offset++, remainingMask >>= 1n) {
      const second = policies[offset]
      if (second && remainingMask & 1n) yield [first, second]
    }
  }
}

/** Returns a function from a row index to the bitmask of the `rows` that share a value with that row. */
function buildOverlapIndex(rows: string[][]): (index: number) => bigint {
  const allRowsMask = (1n << BigInt(rows.length)) - 1n
  let wildcardMask = 0n
  const maskByValue = new Map<string, bigint>()
  for (const [index, values] of rows.entries()) {
    const bit = 1n << BigInt(index)
    if (values.length === 0) wildcardMask |= bit
    for (const value of values) {
      const existingMask = maskByValue.get(value)
      maskByValue.set(value, existingMask ? existingMask | bit : bit)
    }
  }
  return (index) => {
    const values = rows[index] ?? []
    return values.length === 0
      ? allRowsMask
      : values.reduce((mask, value) => mask | (maskByValue.get(value) ?? 0n), wildcardMask)
  }
}
