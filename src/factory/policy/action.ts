import { isModelAllowed } from '../../protocol/glob.ts'
import { getRequirementKey, hasAnthropicProvenance, type Requirement, satisfiesFamily } from '../../protocol/model.ts'
import { normalizeName } from '../../protocol/text.ts'
import { type AccountContext, type AccountSelection, selectAccounts } from './accounts.ts'
import type { ModelExpander } from './context.ts'
import type { Explanation, KeyGrant, RejectedModel, Route } from './decision.ts'
import { narrowCandidates } from './guardrails.ts'
import type { PolicyAction, RouteContext, RoutingPolicy } from './schema.ts'

type RouteRejection = Exclude<Route, { outcome: 'selected' }>

export const createRouteRejection = (
  outcome: RouteRejection['outcome'],
  reason: RouteRejection['reason'],
): RouteRejection => ({ outcome, reason, account_id: null, provider_binding: null, effective_model: null })

export interface ActionResult
  extends Pick<Explanation, 'eligible_account_ids' | 'rejected_accounts' | 'rejected_models'> {
  route: Route
  /** Null unless a route is selected and needs a v3 mint. */
  grant: KeyGrant | null
}

export interface ActionOptions {
  guardrails: readonly RoutingPolicy[]
  /**
   * Null if the route uses no file account, guardrail, fallback or additional model. An alias is then expanded and
   * checked only when the spawn is bound, and the key needs no grant.
   */
  expandModel: ModelExpander | null
}

type ActionContext = AccountContext & Pick<RouteContext, 'legacy_route'>

export const hasFallbackFields = ({ fallback_on, additional_models, requirement_map }: PolicyAction): boolean =>
  fallback_on.length > 0 || !!additional_models?.length || requirement_map.some((map) => map.fallback_models?.length)

/** Applies the winning policy's `action`: resolves the requirement to a model, then selects the accounts. */
export function applyAction(action: PolicyAction, context: ActionContext, options: ActionOptions): ActionResult {
  const requirement = context.model_requirement
  const key = getRequirementKey(requirement)
  const mapping = action.requirement_map.find((candidate) => getRequirementKey(candidate.requirement) === key)
  const mappedModels = mapping ? [mapping.effective_model, ...(mapping.fallback_models ?? [])] : []
  const rejection = checkModels(action, requirement, mappedModels)
  if (rejection)
    return createActionResult(rejection, selectAccounts(action, context, null, requiresAnthropic(requirement)))

  const unmappedModel = requirement.kind === 'concrete_model' ? requirement.value : null
  const isAnthropicModel = (model: string | null) =>
    mapping ? hasAnthropicProvenance(model ?? '') : requiresAnthropic(requirement)
  return selectRoute(action, context, options, mapping ? mappedModels : [unmappedModel], isAnthropicModel)
}

/** Selects the first of `models` that has an account under `action` and the guardrails. Null keeps the spawn's model. */
export function selectRoute(
  action: PolicyAction,
  context: ActionContext,
  { guardrails, expandModel }: ActionOptions,
  models: ReadonlyArray<string | null>,
  isAnthropicModel: (model: string | null) => boolean = () => false,
): ActionResult {
  const candidates = models.map((model) => {
    const concreteModel = expandModel ? expandModel(model ?? getRequestedModel(context)) : model
    return { model, concreteModel, ...selectAccounts(action, context, concreteModel, isAnthropicModel(concreteModel)) }
  })
  const { remaining, rejectedModels, violatedGuardrailId } = narrowCandidates(candidates, guardrails)
  const [selected, ...fallbacks] = remaining
  const [account] = selected?.eligible ?? []
  if (!selected || !account) {
    const primary = candidates[0] as AccountSelection
    const route = violatedGuardrailId
      ? { ...createRouteRejection('rejected', 'guardrail-violation'), guardrail_id: violatedGuardrailId }
      : createUnavailableRejection(action, primary)
    return createActionResult(route, primary, models.length > 1 || violatedGuardrailId ? rejectedModels : [])
  }

  const { account_id, provider_binding } = account
  const route: Route = {
    outcome: 'selected',
    reason: 'matched-policy',
    account_id,
    provider_binding,
    effective_model: selected.model,
  }
  if (!expandModel) return createActionResult(route, selected)

  // An additional model is called on the accounts of the selected model.
  const additional = narrowCandidates(
    (action.additional_models ?? []).map(expandModel).map((concreteModel) => ({
      concreteModel,
      ...selectAccounts(action, { ...context, accounts: selected.eligible }, concreteModel, false),
    })),
    guardrails,
  )
  const listOtherModels = (others: Array<{ concreteModel: string | null }>) =>
    [...new Set(others.flatMap(({ concreteModel }) => concreteModel ?? []))].filter(
      (model) => model !== selected.concreteModel,
    )
  const optionalFields = {
    fallback_on: [...new Set(action.fallback_on)],
    fallback_models: listOtherModels(fallbacks),
    additional_models: listOtherModels(additional.remaining),
  }
  const grant = {
    account_pool: [...new Set(remaining.flatMap(({ eligible }) => eligible.map((entry) => entry.account_id)))],
    ...Object.fromEntries(Object.entries(optionalFields).filter(([, values]) => values.length > 0)),
  }
  return { ...createActionResult(route, selected, [...rejectedModels, ...additional.rejectedModels]), grant }
}

export const createActionResult = (
  route: Route,
  { eligible, rejected }: AccountSelection = { eligible: [], rejected: [] },
  rejectedModels: RejectedModel[] = [],
): ActionResult => ({
  route,
  grant: null,
  eligible_account_ids: eligible.map(({ account_id }) => account_id),
  rejected_accounts: rejected,
  ...(rejectedModels.length > 0 && { rejected_models: rejectedModels }),
})

/** Returns the spawn's `--model`. A context without a legacy route gets a value that has its requirement. */
function getRequestedModel({ legacy_route, model_requirement: { kind, value } }: ActionContext): string {
  if (legacy_route) return legacy_route.model
  if (kind === 'capability') return ''
  return kind === 'literal_family' ? normalizeName(value).replace('claude-', '') : value
}

/** Checks `mappedModels`, or the requirement itself if there are none, and the additional models. */
function checkModels(
  action: PolicyAction,
  { kind, value }: Requirement,
  mappedModels: string[],
): RouteRejection | null {
  if (kind === 'capability' && mappedModels.length === 0) return createRouteRejection('held', 'capability-unmapped')
  if (kind === 'literal_family' && !mappedModels.every((model) => satisfiesFamily(value, model)))
    return createRouteRejection('rejected', 'literal-family-unsatisfiable')
  // A family can resolve to any of its models, so `allowed_patterns` must match the family prefix.
  const unmappedModel = kind === 'literal_family' ? `${normalizeName(value)}-` : value
  const models = [...(mappedModels.length > 0 ? mappedModels : [unmappedModel]), ...(action.additional_models ?? [])]
  return models.every((model) => isModelAllowed(action.allowed_patterns, model))
    ? null
    : createRouteRejection('rejected', 'model-not-allowed')
}

const requiresAnthropic = ({ kind, value }: Requirement): boolean =>
  kind === 'literal_family' ||
  hasAnthropicProvenance(value) ||
  ['opus', 'sonnet', 'haiku'].includes(normalizeName(value))

const createUnavailableRejection = (action: PolicyAction, { rejected }: AccountSelection): RouteRejection =>
  createRouteRejection(
    action.on_unavailable === 'hold' ? 'held' : 'rejected',
    rejected.some(({ reason }) => reason === 'anthropic-lane-required')
      ? 'literal-family-unsatisfiable'
      : 'no-eligible-account',
  )
