import { formatIsoTime } from '../../io/time.ts'
import { deriveId } from '../../protocol/canonical.ts'
import type { MintDecision, MintV2Request, MintV2Response } from '../../protocol/mint.ts'
import { getLegacyAccountId } from '../../protocol/model.ts'
import type { Attempt, MintResult, RouteBinding } from './store.ts'

export const deriveMintDecisionId = (signature: string, { outcome, reason }: MintResult): string =>
  deriveId('gwd', `${signature}|${outcome}|${reason}`)

export const buildRouteBinding = (
  request: MintV2Request,
  effectiveModel: string,
  decisionId: string,
): RouteBinding => ({
  effectiveModel,
  policyId: request.policy_id,
  policyRevision: request.policy_revision,
  snapshotHash: request.snapshot_hash,
  routeDecisionId: request.route_decision_id,
  mintDecisionId: decisionId,
})

export function buildTokenlessResponse(request: MintV2Request, signature: string, attempt: Attempt): MintV2Response {
  const decision = buildMintDecision(request, attempt, deriveMintDecisionId(signature, attempt.verdict))
  return attempt.keyId === null
    ? { key_id: null, token: null, expires_at: null, credential_state: 'not-applicable', decision }
    : { key_id: attempt.keyId, token: null, expires_at: null, credential_state: 'withheld-replay', decision }
}

export const buildMintDecision = (
  request: MintV2Request,
  { verdict, keyId, recordedAtMs }: Attempt,
  id: string,
): MintDecision => ({
  schema_version: 1,
  mint_decision_id: id,
  route_decision_id: request.route_decision_id,
  mint_attempt_id: request.mint_attempt_id,
  dispatch_id: request.dispatch_id,
  recorded_at: formatIsoTime(recordedAtMs),
  outcome: verdict.outcome,
  reason: verdict.reason,
  repo: request.repo,
  repo_slug: request.repo_slug,
  worker_role: request.worker_role,
  request_face: request.request_face,
  requested_model: request.requested_model,
  effective_model: verdict.outcome === 'selected' ? (verdict.fallbackModel ?? request.effective_model.trim()) : null,
  account_id: verdict.accountId ?? (verdict.lane && getLegacyAccountId(verdict.lane)),
  provider_binding: verdict.lane,
  policy_id: request.policy_id,
  policy_revision: request.policy_revision,
  snapshot_hash: request.snapshot_hash,
  key_id: keyId,
})
