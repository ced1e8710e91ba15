import { deriveId, toCanonicalJson } from '../../protocol/canonical.ts'
import { DEFAULT_MODEL_ALIASES } from '../settings/schema.ts'
import { expandAlias } from '../spawn/aliases.ts'
import { isFileAccount } from './accounts.ts'
import {
  type ActionOptions,
  type ActionResult,
  applyAction,
  createActionResult,
  createRouteRejection,
  hasFallbackFields,
  selectRoute,
} from './action.ts'
import { areActionsEqual } from './action-equality.ts'
import type { ModelExpander } from './context.ts'
import type { DecisionSource, KeyGrant, RouteDecision } from './decision.ts'
import { DEFAULT_ACTION } from './defaults.ts'
import { toMatchSubject } from './match.ts'
import { LEGACY_LEVEL } from './rank.ts'
import type { PolicySet, PolicyView, RouteContext, RoutingPolicy, SnapshotState } from './schema.ts'
import { listConsideredPolicies, type PolicySelection, selectPolicies } from './select.ts'

const NO_POLICY_SOURCE: DecisionSource = {
  policy_source: 'none',
  policy_id: null,
  precedence_level: null,
  precedence_priority: null,
}
const LEGACY_SOURCE: DecisionSource = {
  policy_source: 'legacy-compatibility',
  policy_id: null,
  precedence_level: LEGACY_LEVEL,
  precedence_priority: 0,
}
const NO_SELECTION: PolicySelection = { winners: [], isHostWinner: false, guardrails: [] }

/** A decision, and what enforcing it requires. */
export interface Resolution {
  decision: RouteDecision
  /** Null if no policy won. */
  winner: RoutingPolicy | null
  guardrails: readonly RoutingPolicy[]
  grant: KeyGrant | null
  /** The guardrail or winner that sets `forbid_direct_bypass`, if any. */
  bypassPolicyId: string | null
}

export interface ResolveOptions {
  /** Defaults to the built-in aliases. */
  expandModel?: ModelExpander
  /** Leaves `decision_id` and `considered` empty. They are most of the cost for a caller that compares many routes. */
  brief?: boolean
}

interface SourcedResult extends ActionResult {
  source: DecisionSource
  winner?: RoutingPolicy
  conflicting_policy_ids?: string[]
}

/** Resolves the route for `context` against `set`, with an explanation. Pure; never throws. */
export const explain = (context: RouteContext, set: PolicySet, snapshotState: SnapshotState = 'ok'): RouteDecision =>
  resolveRoute(context, { set, state: snapshotState }).decision

/** Like `explain`, but also returns what enforcement needs. */
export function resolveRoute(
  context: RouteContext,
  { set, state }: PolicyView,
  options: ResolveOptions = {},
): Resolution {
  const { host } = set
  const isCorrupt = state === 'corrupt' || host?.state === 'corrupt'
  const subject = toMatchSubject(context)
  const selection = isCorrupt ? NO_SELECTION : selectPolicies(subject, set)
  const { guardrails, winners } = selection
  const result: SourcedResult = isCorrupt
    ? { ...createActionResult(createRouteRejection('held', 'snapshot-unavailable')), source: NO_POLICY_SOURCE }
    : applySelection(context, selection, options.expandModel ?? expandBuiltInAlias)
  const { route, source, grant, winner = null, conflicting_policy_ids = [], ...reasons } = result
  const hostFields = host && {
    host_revision: host.revision,
    host_snapshot_hash: host.content_hash,
    host_snapshot_state: host.state,
  }
  const serializeIdentity = () =>
    toCanonicalJson({
      context,
      snapshot_hash: set.content_hash,
      snapshot_state: state,
      revision: set.revision,
      ...hostFields,
      outcome: route.outcome,
      reason: route.reason,
      policy_id: source.policy_id,
      account_id: route.account_id,
      effective_model: route.effective_model,
    })
  const decision: RouteDecision = {
    schema_version: 1,
    decision_id: options.brief ? '' : deriveId('dec', serializeIdentity()),
    ...route,
    ...source,
    policy_revision: set.revision,
    snapshot_hash: set.content_hash,
    snapshot_state: state,
    ...hostFields,
    explanation: {
      context,
      considered: options.brief || isCorrupt ? [] : listConsideredPolicies(subject, set, selection),
      ...reasons,
      conflicting_policy_ids,
      ...(guardrails.length > 0 && { guardrail_ids: guardrails.map(({ id }) => id) }),
    },
  }
  const forbidsBypass = ({ action }: RoutingPolicy) => action.forbid_direct_bypass
  // Conflicting winners have no single action, so any one of them can forbid a direct spawn.
  const bypassPolicy =
    guardrails.find(forbidsBypass) ?? (winner ? [winner] : winners.map(({ policy }) => policy)).find(forbidsBypass)
  return { decision, winner, guardrails, grant, bypassPolicyId: bypassPolicy?.id ?? null }
}

export const expandBuiltInAlias: ModelExpander = (model) => expandAlias(model || 'default', DEFAULT_MODEL_ALIASES)

function applySelection(context: RouteContext, selection: PolicySelection, expandModel: ModelExpander): SourcedResult {
  const { winners, guardrails } = selection
  const needsGrant = guardrails.length > 0 || context.apis !== undefined || context.accounts.some(isFileAccount)
  if (winners.length === 0)
    return resolveLegacyFallback(context, { guardrails, expandModel: needsGrant ? expandModel : null })

  const best = winners.reduce((first, next) => (next.rank < first.rank ? next : first))
  const { action } = best.policy
  const source: DecisionSource = {
    policy_source: 'managed-policy',
    policy_id: best.id,
    precedence_level: best.level,
    precedence_priority: best.priority,
    ...(selection.isHostWinner && { policy_scope: 'host' }),
  }
  const conflicting = winners.filter(({ policy }) => !areActionsEqual(policy.action, action))
  if (conflicting.length > 0)
    return {
      ...createActionResult(createRouteRejection('rejected', 'policy-conflict')),
      source: { ...source, policy_id: null },
      conflicting_policy_ids: [best, ...conflicting].map(({ id }) => id).sort(),
    }
  const options = { guardrails, expandModel: needsGrant || hasFallbackFields(action) ? expandModel : null }
  return { ...applyAction(action, context, options), source, winner: best.policy }
}

/** With no winner, the spawn keeps its model. On the gateway, the accounts and the guardrails still narrow its route. */
function resolveLegacyFallback(context: RouteContext, options: ActionOptions): SourcedResult {
  const legacy = context.legacy_route
  const usesAccounts = options.expandModel && (!legacy || legacy.transport === 'gateway')
  const narrowed = usesAccounts ? selectRoute(DEFAULT_ACTION, context, options, [legacy?.model || null]) : null
  if (narrowed?.route.reason === 'guardrail-violation') return { ...narrowed, source: LEGACY_SOURCE }
  if (!legacy) {
    const isNarrowed = narrowed?.rejected_accounts.some(({ guardrail_id }) => guardrail_id)
    const result = isNarrowed ? narrowed : null
    const route = createRouteRejection('held', 'no-legacy-route')
    return { ...(result ?? createActionResult(route)), route, source: NO_POLICY_SOURCE }
  }
  if (narrowed && narrowed.route.outcome !== 'selected')
    return { ...narrowed, route: createRouteRejection('held', 'no-eligible-account'), source: LEGACY_SOURCE }
  const { account_id, provider_binding } = narrowed?.route.outcome === 'selected' ? narrowed.route : legacy
  const route = {
    outcome: 'selected',
    reason: 'no-policy-applies',
    account_id,
    provider_binding,
    effective_model: legacy.model || null,
  } as const
  return { ...(narrowed ?? createActionResult(route)), route, source: LEGACY_SOURCE }
}
