import { isModelAllowed } from '../../protocol/glob.ts'
import { MAX_MODEL_LENGTH, MAX_REQUIREMENT_LENGTH, type Provider, satisfiesFamily } from '../../protocol/model.ts'
import { normalizeName, truncateCodePoints } from '../../protocol/text.ts'
import { getHarness } from '../harnesses/registry.ts'
import { canServeModel } from '../policy/accounts.ts'
import type { ModelExpander } from '../policy/context.ts'
import type { KeyGrant, RouteDecision } from '../policy/decision.ts'
import { describeDecisionReason } from '../policy/messages.ts'
import type { Resolution } from '../policy/resolve.ts'
import type { Account } from '../policy/schema.ts'
import { hasLongContext, LONG_CONTEXT_SUFFIX, stripContextSuffix } from './aliases.ts'
import type { SpawnIntent } from './legacy-route.ts'
import { type RejectedPlan, rejectRoute } from './rejection.ts'

type SelectedDecision = Extract<RouteDecision, { outcome: 'selected' }>

export interface BoundPlan {
  kind: 'bound'
  argv: string[]
  /** The concrete id that the child will send. */
  model: string
  provider: Provider
  /** True if `model` differs from the model that the spawn would use without enforcement. */
  modelChanged: boolean
  decision: SelectedDecision
  /** The fields of a v3 mint, or null if a v2 mint suffices. */
  grant: KeyGrant | null
}

const ALIAS_HINT =
  'check model_aliases in hfroute.json, and ANTHROPIC_MODEL and ANTHROPIC_DEFAULT_*_MODEL in the environment'

/** Converts a resolution into the model that an enforced spawn is bound to, or into a rejection. */
export function bindModel(
  intent: SpawnIntent,
  argv: readonly string[],
  { decision, winner, grant }: Resolution,
  expandModel: ModelExpander,
): BoundPlan | RejectedPlan {
  const { invocationMode } = intent
  const harness = getHarness(intent)
  const requestedModel = harness.getRequestedModel(argv)
  if (isLongerThan(stripContextSuffix(requestedModel), MAX_REQUIREMENT_LENGTH))
    return rejectLongModelId(MAX_REQUIREMENT_LENGTH)
  if (decision.outcome !== 'selected') return rejectDecision(decision, requestedModel)

  const selectedModel = decision.effective_model ?? requestedModel
  const expandedRequestedModel = expandModel(requestedModel)
  const expandedSelectedModel = expandModel(selectedModel)
  const modelChanged = normalizeName(expandedSelectedModel) !== normalizeName(expandedRequestedModel)
  // If the model is unchanged, the child sends the requested spelling, so bind and report that spelling.
  const model = modelChanged ? expandedSelectedModel : expandedRequestedModel
  const patterns = winner?.action.allowed_patterns ?? []
  const alias = stripContextSuffix(selectedModel) || 'the default model'
  const account = decision.explanation.context.accounts.find(({ account_id }) => account_id === decision.account_id)
  const mismatch = validateExpandedModel(
    alias,
    model,
    decision,
    patterns,
    account ?? { provider_binding: decision.provider_binding },
  )
  if (mismatch) return mismatch
  for (const fallbackModel of grant?.fallback_models ?? []) {
    const fallbackMismatch = validateExpandedModel('a fallback model', fallbackModel, decision, patterns)
    if (fallbackMismatch) return fallbackMismatch
  }
  const forbiddenModel = grant?.additional_models?.find((additionalModel) => !isModelAllowed(patterns, additionalModel))
  if (forbiddenModel)
    return rejectRoute(
      'model-not-allowed',
      `an additional model resolves to ${forbiddenModel}, which the patterns of policy ${decision.policy_id} do not allow`,
      ALIAS_HINT,
    )

  // If false, `argv` is unchanged and environment variables pin the model.
  const mustRewriteArgv =
    modelChanged || invocationMode === 'director' || !harness.canResolveModel(requestedModel, model)
  const modelArgument =
    hasLongContext(selectedModel) && invocationMode !== 'director' ? model + LONG_CONTEXT_SUFFIX : model
  const provider = decision.provider_binding
  return {
    kind: 'bound',
    argv: mustRewriteArgv ? harness.setRequestedModel(argv, modelArgument) : [...argv],
    model,
    provider,
    modelChanged,
    decision,
    grant,
  }
}

/** Converts a held or rejected `decision` into a rejection that names the policy or guardrail. */
export function rejectDecision(
  decision: Exclude<RouteDecision, SelectedDecision>,
  requestedModel: string,
): RejectedPlan {
  const { reason, outcome } = decision
  const { message, hint = 'run `hfroute doctor`' } = describeDecisionReason(decision)
  const cause = `${describeDecisionSource(decision)} ${describeModelRequest(requestedModel, decision)}: ${message}`
  return rejectRoute(reason, cause, hint, outcome)
}

/** Revalidates `model`, the expansion of `alias`. The resolver saw only the alias, which must not bypass the policy. */
function validateExpandedModel(
  alias: string,
  model: string,
  decision: SelectedDecision,
  patterns: string[],
  account?: Pick<Account, 'models' | 'provider_binding'>,
): RejectedPlan | null {
  if (isLongerThan(model, MAX_MODEL_LENGTH)) return rejectLongModelId(MAX_MODEL_LENGTH)
  const { kind, value } = decision.explanation.context.model_requirement
  const decisionSource = decision.policy_id ? `policy ${decision.policy_id}` : 'its legacy route'
  const rejectExpansion = (reason: string, detail: string) =>
    rejectRoute(reason, `${alias} resolves to ${model}, ${detail}`, ALIAS_HINT)
  if (account && !canServeModel(account, model))
    return rejectExpansion(
      'model-lane-mismatch',
      `which is not served by the provider ${decision.provider_binding} that ${decisionSource} selected`,
    )
  if (!isModelAllowed(patterns, model))
    return rejectExpansion('model-not-allowed', `which the patterns of ${decisionSource} do not allow`)
  if (kind === 'literal_family' && !satisfiesFamily(value, model))
    return rejectExpansion('literal-family-unsatisfiable', `which is not a ${value} model`)
  return null
}

const isLongerThan = (text: string, length: number): boolean => truncateCodePoints(text, length) !== text

const rejectLongModelId = (maxLength: number): RejectedPlan =>
  rejectRoute('model-id-too-long', `the model id is over ${maxLength} characters long`, 'use a shorter id, or an alias')

function describeDecisionSource({ policy_id, guardrail_id, explanation }: RouteDecision): string {
  if (guardrail_id) return `guardrail ${guardrail_id} blocks`
  if (policy_id) return `policy ${policy_id} blocks`
  const conflictingIds = explanation.conflicting_policy_ids
  return conflictingIds.length > 0 ? `policies ${conflictingIds.slice(0, 5).join(', ')} block` : 'enforcement blocks'
}

function describeModelRequest(requestedModel: string, { explanation: { context } }: RouteDecision): string {
  const { kind, value } = context.model_requirement
  return `${context.principal_id} asking for ${kind === 'capability' ? `no model (capability:${value})` : requestedModel}`
}
