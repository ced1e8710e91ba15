import { isGlob, isModelAllowed } from '../../protocol/glob.ts'
import { getRequirementKey, type Requirement } from '../../protocol/model.ts'
import { buildSuggestionHint } from '../../protocol/suggest.ts'
import { normalizeName } from '../../protocol/text.ts'
import { getRoleForPrincipal } from '../../protocol/worker.ts'
import { getModelRequirement } from '../spawn/aliases.ts'
import { buildRouteContext, type RouteScope } from './context.ts'
import type { Explanation } from './decision.ts'
import { DEFAULT_MATCH } from './defaults.ts'
import { formatList } from './format.ts'
import { ACCOUNT_MESSAGES, DECISION_MESSAGES } from './messages.ts'
import { expandBuiltInAlias, resolveRoute } from './resolve.ts'
import type { PolicyAction, RoutingPolicy } from './schema.ts'

const MAX_WARNINGS_PER_POLICY = 20

/** A valid but probably unintended configuration. */
export interface PolicyWarning {
  code: 'never-servable' | 'never-matches' | 'unknown-account' | 'inert-field'
  policy_id: string
  /** Human-readable text, displayed after `policy_id`. */
  detail: string
}

type Finding = [code: PolicyWarning['code'], detail: string]

/** Returns warnings for the enabled `policies`, each checked independently against the accounts of `scope`. */
export const getPolicyWarnings = (policies: readonly RoutingPolicy[], scope: RouteScope): PolicyWarning[] =>
  policies
    .filter(({ enabled }) => enabled)
    .flatMap((policy) =>
      generateFindings(policy, scope)
        .take(MAX_WARNINGS_PER_POLICY)
        .map(([code, detail]) => ({ code, policy_id: policy.id, detail }))
        .toArray(),
    )

function* generateFindings(policy: RoutingPolicy, scope: RouteScope): Generator<Finding> {
  const { match, action } = policy
  const hasNamedRole = (principal: string) => match.roles.some((role) => role === getRoleForPrincipal(principal))
  if (match.roles.length > 0 && match.principal_ids.length > 0 && !match.principal_ids.some(hasNamedRole))
    yield ['never-matches', 'can never match: a spawn must fit both roles and principal_ids, and none does']

  const accountIds = scope.accounts.map(({ account_id }) => account_id)
  for (const name of action.account_pool.filter((name) => !accountIds.includes(normalizeName(name))))
    yield [
      'unknown-account',
      `has ${name} in account_pool, which is not an account id; valid ids are ${formatList(accountIds)}`,
    ]
  const providers = [...new Set(scope.accounts.map(({ provider_binding }) => provider_binding))]
  if (action.provider_lock !== null && !providers.includes(action.provider_lock))
    yield [
      'unknown-account',
      `is locked to ${action.provider_lock}, which is the provider of no account; ${buildSuggestionHint(action.provider_lock, providers)}`,
    ]

  const hasLimit = action.provider_lock !== null || action.account_pool.length + action.allowed_patterns.length > 0
  if (policy.guardrail && !hasLimit && !action.forbid_direct_bypass)
    yield [
      'inert-field',
      'is a guardrail with no provider_lock, account_pool, allowed_patterns or forbid_direct_bypass',
    ]

  const { expandModel = expandBuiltInAlias } = scope
  for (const pattern of action.allowed_patterns.filter(normalizeName)) {
    const model = expandModel(pattern)
    if (!isGlob(pattern) && !isModelAllowed(action.allowed_patterns, model))
      yield ['never-matches', `has the alias ${pattern} in allowed_patterns, which must also match its id, ${model}`]
  }

  yield* findUnmatchableValues(policy)
  yield* findUnservableRequirements(policy, scope)
}

/** Finds valid values that no spawn can match or request. */
function* findUnmatchableValues({ match, action }: RoutingPolicy): Generator<Finding> {
  const lists = { principal_ids: match.principal_ids, allowed_patterns: action.allowed_patterns }
  for (const [field, values] of Object.entries(lists))
    if (values.some((value) => normalizeName(value) === ''))
      yield ['never-matches', `has a blank in ${field}, which matches nothing`]

  for (const { requirement, effective_model } of action.requirement_map)
    if (normalizeName(effective_model) === '')
      yield ['never-servable', `maps ${getRequirementKey(requirement)} to a blank model`]

  const requirements = [...match.model_requirements, ...action.requirement_map.map(({ requirement }) => requirement)]
  for (const [key, { kind, value }] of new Map(
    requirements.map((requirement) => [getRequirementKey(requirement), requirement]),
  )) {
    const requestedKey = getRequirementKey(getModelRequirement(value))
    if (kind === 'concrete_model' && requestedKey !== key)
      yield ['never-matches', `names ${key}, which no spawn asks for: that --model is ${requestedKey}`]
  }
}

function* findUnservableRequirements(policy: RoutingPolicy, scope: RouteScope): Generator<Finding> {
  const { match, action } = policy
  const resolveSinglePolicy = (testedAction: PolicyAction, requirement: Requirement) => {
    const policies = [{ ...policy, guardrail: false, match: DEFAULT_MATCH, action: testedAction }]
    const context = buildRouteContext(scope, { principalId: '', invocationMode: 'agentic', requirement })
    const view = { state: 'ok', set: { revision: 0, content_hash: '', policies } } as const
    return resolveRoute(context, view, { expandModel: scope.expandModel, brief: true }).decision
  }
  // An unmapped capability requires no provider, so only `provider_lock` and `account_pool` filter the accounts.
  const baseline = resolveSinglePolicy(
    { ...action, requirement_map: [] },
    { kind: 'capability', value: 'balanced' },
  ).explanation
  if (baseline.eligible_account_ids.length === 0) {
    yield ['never-servable', `can never be served: ${describeRejectedAccounts(baseline)}`]
    return
  }
  if (policy.guardrail) return
  const matched = new Map(match.model_requirements.map((requirement) => [getRequirementKey(requirement), requirement]))
  const requirements = new Map<string, Requirement>(matched)
  for (const { requirement } of action.requirement_map) {
    const key = getRequirementKey(requirement)
    if (matched.size === 0 || matched.has(key)) requirements.set(key, requirement)
    else yield ['never-matches', `maps ${key}, which its model_requirements never match`]
  }
  for (const [key, requirement] of requirements) {
    const { outcome, reason, explanation } = resolveSinglePolicy(action, requirement)
    if (outcome === 'selected') {
      for (const { model } of explanation.rejected_models ?? [])
        yield ['never-servable', `can never call ${model} for ${key}: no account that it may use serves that model`]
      continue
    }
    const cause =
      explanation.eligible_account_ids.length === 0 ? describeRejectedAccounts(explanation) : DECISION_MESSAGES[reason]
    yield ['never-servable', `can never serve ${key}: ${cause}`]
  }
}

const describeRejectedAccounts = ({ rejected_accounts }: Explanation): string =>
  rejected_accounts
    .slice(0, MAX_WARNINGS_PER_POLICY)
    .map(({ account_id, reason }) => `${account_id} ${ACCOUNT_MESSAGES[reason]}`)
    .join(', and ') || 'there are no accounts'
