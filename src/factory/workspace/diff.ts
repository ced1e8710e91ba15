import { isDeepStrictEqual } from 'node:util'
import { compareStrings } from '../../protocol/text.ts'
import type { RoutingPolicy } from '../policy/schema.ts'
import type { PolicyDiff } from './record.ts'

/** A policy before and after a mutation. Either side is null if the policy does not exist. */
export interface PolicyChange {
  id: string
  before: RoutingPolicy | null
  after: RoutingPolicy | null
}

const indexById = (policies: readonly RoutingPolicy[]) => new Map(policies.map((policy) => [policy.id, policy]))

/** Returns the policies that differ, sorted by id. If `candidateIds` is given, only those ids are compared. */
export function diffPolicies(
  before: readonly RoutingPolicy[],
  after: readonly RoutingPolicy[],
  candidateIds?: readonly string[],
): PolicyChange[] {
  const [beforeById, afterById] = [indexById(before), indexById(after)]
  return [...new Set(candidateIds ?? [...beforeById.keys(), ...afterById.keys()])]
    .map((id) => ({ id, before: beforeById.get(id) ?? null, after: afterById.get(id) ?? null }))
    .filter((change) => !isDeepStrictEqual(change.before, change.after))
    .sort((left, right) => compareStrings(left.id, right.id))
}

export function summarizeChanges(changes: readonly PolicyChange[]): PolicyDiff {
  const diff: PolicyDiff = { added: [], removed: [], changed: [] }
  for (const { id, before, after } of changes) diff[!before ? 'added' : !after ? 'removed' : 'changed'].push(id)
  return diff
}
