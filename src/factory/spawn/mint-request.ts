import { listEligibleAccounts } from '../../protocol/account.ts'
import { type ApiName, DEFAULT_API } from '../../protocol/api.ts'
import { MAX_MODEL_LENGTH } from '../../protocol/model.ts'
import { getUnboundModel } from './account-selection.ts'
import type { MintRequest } from './lease.ts'
import type { SpawnHost } from './legacy-route.ts'
import type { SpawnPlanResult } from './plan.ts'
import type { Route, SpawnRequest } from './types.ts'

export type GatewayPlan = Extract<SpawnPlanResult, { kind: 'bound' | 'unbound' }>

/** Builds the mint request: v1 for an unbound key, v3 if the plan restricts the accounts, else v2. */
export function buildMintRequest(
  planResult: GatewayPlan,
  host: SpawnHost,
  request: SpawnRequest,
  { spawnId, principal }: Route,
  api: ApiName,
): MintRequest {
  const { repo, settings } = host
  const { issue, pr, maxCostUsd } = request
  const identity = {
    principal_kind: 'spawn' as const,
    principal_id: principal,
    spawn_id: spawnId,
    issue_number: issue ?? null,
    pr_number: pr ?? null,
    repo: repo.name,
    repo_slug: repo.slug,
    repo_class: repo.gateway_repo_class,
    capture_bodies: repo.gateway_capture_bodies,
    max_cost_usd: maxCostUsd,
    api: api === DEFAULT_API ? undefined : api,
  }
  if (planResult.kind === 'unbound') {
    // Accounts of one provider can serve different models.
    const { provider, argv } = planResult
    const model = getUnboundModel(request, host, argv)
    const selectsAccount =
      model.length <= MAX_MODEL_LENGTH &&
      listEligibleAccounts(settings.accounts, { repo: repo.name, provider, api, model }).length > 0
    return {
      version: 1,
      request: { ...identity, provider_binding: provider, model: selectsAccount ? model : undefined },
    }
  }

  const { decision } = planResult
  const { context } = decision.explanation
  return {
    version: planResult.grant || api !== DEFAULT_API ? 3 : 2,
    request: {
      ...identity,
      ...planResult.grant,
      mint_attempt_id: `att_${spawnId}`,
      dispatch_id: spawnId,
      worker_role: context.worker_role,
      request_face: context.request_face,
      requirement_kind: context.model_requirement.kind,
      requirement_value: context.model_requirement.value,
      requested_model: context.legacy_route?.model,
      effective_model: planResult.model,
      route_decision_id: decision.decision_id,
      policy_id: decision.policy_id,
      policy_revision: decision.policy_revision,
      snapshot_hash: decision.snapshot_hash,
    },
  }
}
