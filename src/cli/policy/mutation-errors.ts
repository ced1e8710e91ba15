import type { ErrorResponse } from '../../factory/api/wire.ts'
import { describeIssue } from '../../factory/policy/messages.ts'
import type { IssueCode, PolicyIssue } from '../../factory/policy/validate.ts'
import type { Failure } from '../../protocol/failure.ts'
import { printToStderr } from '../output.ts'
import { toFailure } from './target.ts'

/** Returns the `file:line` of the field at `path`, or undefined if the input file does not contain `policyId`. */
export type SourceLocator = (policyId: string, path: string[]) => string | undefined

const ISSUE_FIELDS: Record<IssueCode, [path: string[], hint: string]> = {
  'invalid-policy-id': [['id'], 'use an id such as cheap-planners'],
  'duplicate-policy-id': [['id'], 'rename one'],
  'non-canonical-repo-id': [['match', 'repo_ids'], 'write it as owner/repo'],
  'duplicate-requirement-mapping': [['action', 'requirement_map'], 'keep one mapping for each requirement'],
  'literal-family-mapped-to-foreign-model': [
    ['action', 'requirement_map'],
    'only a capability or a concrete model may be mapped to any model',
  ],
  'mapped-model-not-in-allowed-patterns': [
    ['action', 'allowed_patterns'],
    'widen the patterns, or map to another model',
  ],
  'guardrail-selects-route': [['guardrail'], 'move that field to a policy that is not a guardrail'],
  'equal-precedence-conflict': [['priority'], 'give one a higher priority, or narrow their matches'],
}

/**
 * Converts `errorResponse` to a `Failure` that names its first issue and source location. Prints up to nine further
 * issues to stderr first.
 */
export function reportMutationError(errorResponse: ErrorResponse, getSourceLocation?: SourceLocator): Failure {
  const [firstIssue, ...otherIssues] = errorResponse.issues
  if (!firstIssue) return toFailure(errorResponse)
  const formatIssue = (issue: PolicyIssue) => {
    const [path] = ISSUE_FIELDS[issue.code]
    const location = getSourceLocation?.(issue.policy_id, path) ?? getSourceLocation?.(issue.detail, path)
    return `${location ? `${location}: ` : ''}${describeIssue(issue)}`
  }
  printToStderr(otherIssues.slice(0, 9).map((issue) => `error: ${formatIssue(issue)} (${issue.code})`))
  return toFailure({
    code: `${errorResponse.code}: ${firstIssue.code}`,
    detail: formatIssue(firstIssue),
    hint: ISSUE_FIELDS[firstIssue.code][1],
  })
}
