import { isModelAllowed } from '../../protocol/glob.ts'
import { getRequirementKey, satisfiesFamily } from '../../protocol/model.ts'
import { parseCanonicalRepository } from '../../protocol/repo.ts'
import { findConflictingPairs } from './conflicts.ts'
import type { RoutingPolicy } from './schema.ts'

/** Bounds the output: 5,000 mutually conflicting policies form 12 million pairs. */
export const MAX_ISSUES = 1_000

export type IssueCode =
  | 'invalid-policy-id'
  | 'duplicate-policy-id'
  | 'non-canonical-repo-id'
  | 'duplicate-requirement-mapping'
  | 'literal-family-mapped-to-foreign-model'
  | 'mapped-model-not-in-allowed-patterns'
  | 'guardrail-selects-route'
  | 'equal-precedence-conflict'

export interface PolicyIssue {
  code: IssueCode
  policy_id: string
  detail: string
}

const ROUTE_SELECTING_FIELDS = ['requirement_map', 'additional_models', 'fallback_on'] as const
const POLICY_ID_PATTERN = /^[a-z0-9][a-z0-9._-]{0,63}$/

/** Returns up to `MAX_ISSUES` issues: per-policy issues in the order of `policies`, then conflicts. */
export const validatePolicies = (policies: readonly RoutingPolicy[]): PolicyIssue[] =>
  generateIssues(policies).take(MAX_ISSUES).toArray()

function* generateIssues(policies: readonly RoutingPolicy[]): Generator<PolicyIssue> {
  const seenIds = new Set<string>()
  for (const { id, guardrail, match, action } of policies) {
    const createIssue = (code: IssueCode, detail = ''): PolicyIssue => ({ code, policy_id: id, detail })
    if (!POLICY_ID_PATTERN.test(id)) yield createIssue('invalid-policy-id')
    if (seenIds.has(id)) yield createIssue('duplicate-policy-id')
    seenIds.add(id)
    for (const repo of match.repo_ids)
      if (parseCanonicalRepository(repo) !== repo) yield createIssue('non-canonical-repo-id', repo)
    const mappedKeys = new Set(action.requirement_map.map(({ requirement }) => getRequirementKey(requirement)))
    if (mappedKeys.size < action.requirement_map.length) yield createIssue('duplicate-requirement-mapping')
    for (const { requirement, effective_model, fallback_models = [] } of action.requirement_map)
      for (const model of [effective_model, ...fallback_models]) {
        if (requirement.kind === 'literal_family' && !satisfiesFamily(requirement.value, model))
          yield createIssue('literal-family-mapped-to-foreign-model', `${requirement.value}->${model}`)
        if (!isModelAllowed(action.allowed_patterns, model))
          yield createIssue('mapped-model-not-in-allowed-patterns', model)
      }
    for (const model of action.additional_models ?? [])
      if (!isModelAllowed(action.allowed_patterns, model))
        yield createIssue('mapped-model-not-in-allowed-patterns', model)
    for (const field of guardrail ? ROUTE_SELECTING_FIELDS : [])
      if (action[field]?.length) yield createIssue('guardrail-selects-route', field)
  }
  for (const [first, second] of findConflictingPairs(policies))
    yield { code: 'equal-precedence-conflict', policy_id: first.id, detail: second.id }
}
