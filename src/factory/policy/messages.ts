// Human-readable messages for each code. The console bundles this file, so it imports types only.

import type { AccountReason, DecisionReason, MatchReason, RouteDecision } from './decision.ts'
import type { CellState } from './route-summary.ts'
import type { IssueCode, PolicyIssue } from './validate.ts'

export const DECISION_MESSAGES: Record<DecisionReason, string> = {
  'matched-policy': 'a policy chose this route',
  'no-policy-applies': 'no policy applies, so the legacy route is used',
  'no-legacy-route': 'no policy applies, so a spawn would keep its legacy route',
  'snapshot-unavailable': 'the saved policies cannot be trusted',
  'policy-conflict': 'policies of equal precedence have different actions',
  'capability-unmapped': 'the policy maps no model to this capability',
  'literal-family-unsatisfiable': 'an Anthropic model was asked for, and the policy leaves no way to serve it',
  'model-not-allowed': "the model is outside the policy's allowed patterns",
  'no-eligible-account': 'no account is both allowed by the policy and able to serve the model',
  'guardrail-violation': 'a guardrail allows none of the accounts or models that are left',
}

/** Remediation hints for held and rejected routes. */
export const DECISION_HINTS: Partial<Record<DecisionReason, string>> = {
  'snapshot-unavailable': 'run `hfroute policy repair`',
  'policy-conflict': 'give one of the policies a higher priority, or disable it',
  'capability-unmapped': "add the capability to the policy's requirement_map, or name a model",
  'literal-family-unsatisfiable': 'ask for another model, or let the policy use the anthropic provider',
  'model-not-allowed': "ask for another model, or widen the policy's allowed_patterns",
  'no-eligible-account':
    "check the policy's provider_lock and account_pool, the accounts file, and gateway_accounts in hfroute.json",
  'guardrail-violation': 'ask for a model and provider that the guardrail allows, or change the guardrail',
}

/** Returns the message and hint for the reason of `decision`. They name the host workspace if that is the cause. */
export function describeDecisionReason(decision: Pick<RouteDecision, 'reason' | 'policy_id' | 'host_snapshot_state'>): {
  message: string
  hint?: string
} {
  const { reason } = decision
  if (decision.host_snapshot_state === 'corrupt')
    return { message: 'the saved host policies cannot be trusted', hint: 'run `hfroute policy repair --host`' }
  if (reason === 'no-eligible-account' && !decision.policy_id)
    return {
      message: 'no account serves this model to this agent in this repository',
      hint: 'check models, apis and repo_ids in the accounts file, or add one with `hfroute account add`',
    }
  return { message: DECISION_MESSAGES[reason], hint: DECISION_HINTS[reason] }
}

export const MATCH_MESSAGES: Record<MatchReason, string> = {
  matched: 'matches',
  outranked: 'matches, but another policy ranks higher',
  guardrail: 'is a guardrail, and narrows the route',
  'policy-disabled': 'is disabled',
  'repo-identity-not-canonical': 'names repositories, and this spawn has no owner/repo name',
  'repo-not-in-set': 'is for other repositories',
  'repo-class-not-in-set': 'is for other repository classes',
  'role-not-canonical': 'names roles, and this principal has none',
  'role-not-in-set': 'is for other roles',
  'principal-not-in-set': 'is for other principals',
  'requirement-not-in-set': 'is for other model requirements',
  'request-face-not-in-set': 'is for another kind of request',
}

export const ACCOUNT_MESSAGES: Record<AccountReason, string> = {
  'not-configured': 'is not configured',
  'administrative-disabled': 'is disabled',
  'administrative-draining': 'is draining',
  'provider-lock-mismatch': 'does not match the provider_lock of the policy',
  'not-in-pool': "is not in the policy's account pool",
  'anthropic-lane-required': 'cannot serve an Anthropic model',
  'model-lane-mismatch': 'belongs to a provider that does not serve this model',
  'repo-not-allowed': 'is for other repositories',
  'api-not-served': 'does not serve an API that this agent can call',
  'model-not-served': 'does not list this model',
  'guardrail-violation': 'is forbidden for this spawn by a guardrail',
}

export const CELL_STATE_MESSAGES: Record<CellState, string> = {
  unavailable: DECISION_MESSAGES['snapshot-unavailable'],
  unmanaged: 'no policy applies',
  managed: 'a policy chooses the route',
  held: 'refused until a policy or account changes',
  rejected: 'refused by policy',
}

export const LEVEL_LABELS: Record<number, string> = {
  1: 'system safety',
  2: 'repository, role and requirement',
  3: 'repository and role',
  4: 'repository',
  5: 'class and role',
  6: 'class',
  7: 'role or requirement',
  8: 'global',
  9: 'legacy route',
}

const ISSUE_MESSAGES: Record<IssueCode, string> = {
  'invalid-policy-id':
    'needs an id of lowercase letters, digits, dots, dashes and underscores, with a letter or digit first',
  'duplicate-policy-id': 'has the same id as another policy',
  'non-canonical-repo-id': 'names a repository that is not a lower-case owner/repo',
  'duplicate-requirement-mapping': 'maps one requirement twice',
  'literal-family-mapped-to-foreign-model': 'maps a Claude family to a model outside it',
  'mapped-model-not-in-allowed-patterns': 'names a model that its own allowed patterns forbid',
  'guardrail-selects-route': 'is a guardrail, which only narrows a route, so it cannot set this field',
  'equal-precedence-conflict': 'has a different action from another policy with the same rank and an overlapping match',
}

export const describeIssue = ({ code, policy_id, detail }: PolicyIssue): string =>
  `${policy_id} ${ISSUE_MESSAGES[code]}${detail ? `: ${detail}` : ''}`
