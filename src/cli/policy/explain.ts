import type { HarnessName } from '../../factory/harnesses/registry.ts'
import { explainPlan } from '../../factory/operations/explain-plan.ts'
import type { RouteDecision } from '../../factory/policy/decision.ts'
import { formatRequirement, formatRouteLimits } from '../../factory/policy/format.ts'
import { ACCOUNT_MESSAGES, DECISION_MESSAGES, LEVEL_LABELS, MATCH_MESSAGES } from '../../factory/policy/messages.ts'
import { MAX_CONSIDERED } from '../../factory/policy/select.ts'
import type { SpawnProvider } from '../../factory/settings/settings.ts'
import type { Capability } from '../../factory/spawn/aliases.ts'
import { parseSpawnRequest } from '../../factory/spawn/intent.ts'
import type { SpawnIntent } from '../../factory/spawn/legacy-route.ts'
import type { ApiName } from '../../protocol/api.ts'
import type { Requirement } from '../../protocol/model.ts'
import { redactValue } from '../../protocol/secrets.ts'
import { findNearestName } from '../../protocol/suggest.ts'
import { normalizeName } from '../../protocol/text.ts'
import { ROLES } from '../../protocol/worker.ts'
import { EXIT_REFUSED, formatTable, printJson, printToStderr, printToStdout } from '../output.ts'
import { formatRevisions, openTarget, type ReadFlags, readRoutingView } from './target.ts'

interface ExplainFlags extends ReadFlags {
  role?: string
  model?: string
  capability?: Capability
  requirement?: Requirement
  provider?: SpawnProvider
  harness?: HarnessName
  api?: ApiName
  oneShot?: boolean
  director?: boolean
  creditFailover?: boolean
}

/** Plans the spawn as `hfroute run` does, so the legacy routing settings and model aliases apply. */
export async function explainSpawn(flags: ExplainFlags): Promise<void> {
  const target = await openTarget(flags)
  const view = await readRoutingView(target, flags)
  const explained = explainPlan(
    buildIntentFromFlags(flags),
    { settings: target.settings, repo: view.repo, canonical: view.repo.name, env: process.env },
    view,
  )
  const { plan, decision, result, enforcedRefusal } = explained
  const refusal = result.kind === 'refused' ? result.refusal : null
  if (refusal) process.exitCode = EXIT_REFUSED
  if (flags.json) {
    const binding = {
      bound_model: result.kind === 'bound' ? result.model : null,
      grant: result.kind === 'bound' ? result.grant : null,
    }
    return printJson(
      redactValue({ ...decision, enforced: plan.enforced, ...binding, refusal, refusal_if_enforced: enforcedRefusal }),
    )
  }

  const { context, guardrail_ids = [] } = decision.explanation
  const { legacy } = plan
  const policyText = decision.policy_id
    ? `${decision.policy_id} (${decision.policy_scope ? 'host; ' : ''}${LEVEL_LABELS[decision.precedence_level ?? 0]})`
    : 'none'
  const unenforcedReason = legacy.transport === 'gateway' ? 'the canary is not armed' : 'it does not use the gateway'
  const detailLines = formatTable([
    [
      'Spawn',
      `${context.principal_id}, ${context.request_face}, asking for ${formatRequirement(context.model_requirement)}`,
    ],
    ['Policies', view.corruptionError?.detail ?? `${view.repo.name} at ${formatRevisions(view.set)}`],
    ['Policy', policyText],
    ...(guardrail_ids.length > 0 ? [['Guardrails', guardrail_ids.join(', ')]] : []),
    ['Legacy route', `${legacy.model || 'the default model'} on ${legacy.account_id} (${legacy.transport})`],
    ['Enforced', plan.enforced ? 'yes' : `no: ${unenforcedReason}, so the spawn keeps its legacy route`],
    ...(enforcedRefusal ? [['Once enabled', `${enforcedRefusal.cause} (${enforcedRefusal.reason})`]] : []),
  ])
  const limits =
    result.kind === 'bound'
      ? formatRouteLimits({ account_id: decision.account_id, grant: result.grant ?? undefined })
      : ''
  const summaryLines =
    result.kind === 'refused'
      ? [
          `${result.refusal.outcome}: ${result.refusal.cause} (${result.refusal.reason})`,
          `hint: ${result.refusal.hint}`,
        ]
      : [
          `selected: ${result.model ?? 'the default model'} on ${decision.account_id}${limits}; ${DECISION_MESSAGES[decision.reason]}`,
        ]
  printToStdout(
    redactValue([
      ...summaryLines,
      '',
      ...detailLines,
      ...formatConsideredPolicies(decision),
      ...formatAccounts(decision),
      ...formatRejectedModels(decision),
    ]),
  )
  const suggestedRole = context.worker_role === null && !flags.director && findNearestName(context.principal_id, ROLES)
  if (suggestedRole) printToStderr(`note: that principal is not a role; did you mean ${suggestedRole}?`)
}

function buildIntentFromFlags({
  requirement,
  oneShot,
  director,
  role,
  provider,
  creditFailover,
  harness = 'claude',
  api,
  ...flags
}: ExplainFlags): SpawnIntent {
  let { model, capability } = flags
  if (requirement?.kind === 'capability') capability = normalizeName(requirement.value) as Capability
  if (requirement?.kind === 'literal_family') model = normalizeName(requirement.value).replace('claude-', '')
  if (requirement?.kind === 'concrete_model') model = requirement.value
  const invocationMode = oneShot ? 'one-shot' : director ? 'director' : 'agentic'
  return parseSpawnRequest({
    argv: model ? [harness, '--model', model] : [harness],
    harness,
    api,
    face: invocationMode,
    role,
    provider,
    capability,
    creditFailover,
  })
}

function formatConsideredPolicies({ explanation: { considered } }: RouteDecision): string[] {
  if (considered.length === 0) return []
  const rows = considered.map(({ policy_id, scope, precedence_level, priority, reason }) => [
    policy_id + (scope ? ' (host)' : ''),
    precedence_level,
    priority,
    MATCH_MESSAGES[reason],
  ])
  const truncationNote =
    rows.length === MAX_CONSIDERED ? [`Only the first ${MAX_CONSIDERED} are listed; all were evaluated.`] : []
  return ['', ...formatTable([['POLICY', 'LEVEL', 'PRIORITY', 'WHY'], ...rows]), ...truncationNote]
}

const formatGuardrailReason = (guardrailId?: string) => guardrailId && `is forbidden by the guardrail ${guardrailId}`

function formatAccounts({ account_id: selectedAccountId, explanation }: RouteDecision): string[] {
  const rows = [
    ...explanation.eligible_account_ids.map((id) => [id, id === selectedAccountId ? 'is chosen' : 'is eligible']),
    ...explanation.rejected_accounts.map(({ account_id, reason, guardrail_id }) => [
      account_id,
      formatGuardrailReason(guardrail_id) ?? ACCOUNT_MESSAGES[reason],
    ]),
  ]
  return rows.length === 0 ? [] : ['', ...formatTable([['ACCOUNT', 'WHY'], ...rows])]
}

function formatRejectedModels({ explanation: { rejected_models = [] } }: RouteDecision): string[] {
  const rows = rejected_models.map(({ model, guardrail_id }) => [
    model,
    formatGuardrailReason(guardrail_id) ?? 'has no eligible account',
  ])
  return rows.length === 0 ? [] : ['', ...formatTable([['MODEL', 'WHY'], ...rows])]
}
