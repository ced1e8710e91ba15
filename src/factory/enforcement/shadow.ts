import { normalizeName } from '../../protocol/text.ts'
import type { RouteDecision } from '../policy/decision.ts'
import type { LegacyRoute } from '../policy/schema.ts'
import { stripContextSuffix } from '../spawn/aliases.ts'
import type { SpawnPlan } from '../spawn/plan.ts'

export const DIVERGENCES = ['none', 'provider', 'model', 'provider-and-model', 'not-selected'] as const
export type Divergence = (typeof DIVERGENCES)[number]

/** The legacy route of one spawn (`actual`) and the resolver's decision for it (`proposed`). */
export interface ShadowPayload {
  schema_version: 1
  recorded_at: string
  principal_id: string
  issue_number: number | null
  pr_number: number | null
  actual: LegacyRoute
  proposed: RouteDecision
  agreed: boolean
  divergence: Divergence
  /** These three are absent from HydraFlow's own records. */
  spawn_id?: string
  enforced?: boolean
  /** The reason, if the spawn was refused. */
  refused?: string | null
  /** These two are absent before 0.2.0. The backtest needs them to replay the spawn. */
  agent?: SpawnPlan['agent']
  /** The concrete id that the child was bound to or expected to send. Null if it was refused or is unknown. */
  model?: string | null
}

export function classifyDivergence(actual: LegacyRoute, proposed: RouteDecision): Divergence {
  if (proposed.outcome !== 'selected') return 'not-selected'
  const providerDiffers = proposed.provider_binding !== actual.provider_binding
  const modelDiffers =
    !!proposed.effective_model &&
    normalizeName(stripContextSuffix(proposed.effective_model)) !== normalizeName(stripContextSuffix(actual.model))
  if (providerDiffers) return modelDiffers ? 'provider-and-model' : 'provider'
  return modelDiffers ? 'model' : 'none'
}

export function buildShadowPayload(
  { legacy, decision, enforced, result, agent }: SpawnPlan & { decision: RouteDecision },
  { issue, pr }: { issue?: number; pr?: number },
  spawnId: string,
  recordedAt: string,
): ShadowPayload {
  const divergence = classifyDivergence(legacy, decision)
  return {
    schema_version: 1,
    recorded_at: recordedAt,
    principal_id: decision.explanation.context.principal_id,
    issue_number: issue ?? null,
    pr_number: pr ?? null,
    actual: legacy,
    proposed: decision,
    agreed: divergence === 'none',
    divergence,
    spawn_id: spawnId,
    enforced,
    refused: result.kind === 'refused' ? result.refusal.reason : null,
    agent,
    model: result.kind === 'refused' ? null : result.model,
  }
}
