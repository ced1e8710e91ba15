import { sleep } from '../../io/time.ts'
import type { Clock } from '../../ports.ts'
import type { MintV1Input, MintV3Input, Receipt } from '../../protocol/mint.ts'
import { normalizeName } from '../../protocol/text.ts'
import { type GatewayClient, type GatewayError, parseReasonCode } from '../gateway-client.ts'
import { createGatewayRejection, createMintRejection } from './mint-rejections.ts'
import type { SpawnRejection } from './rejection.ts'

const MAX_TTL_LOOKUP_TIMEOUT_MS = 10_000
const TIMEOUT_MARGIN_SECONDS = 60
const ASSUMED_MAX_TTL_SECONDS = 86_400
// Long enough to span a gateway restart, across which leases persist.
const REVOKE_RETRY_DELAYS_MS = [250, 1000, 2000]
const REVOKE_RETRY_WINDOW_MS = 8000
const CONNECT_ERROR_CODES = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'EHOSTUNREACH', 'ENETUNREACH']

export type MintRequest =
  | { version: 1; request: Omit<MintV1Input, 'ttl_seconds'> }
  | { version: 2 | 3; request: Omit<MintV3Input, 'ttl_seconds'> }

export interface LeasedKey {
  id: string
  token: string
  /** Undefined if the gateway did not name the account. */
  accountId?: string
  /** Set if the gateway bound the key to one of `fallback_models`. */
  fallbackModel?: string
}

export interface KeyClientContext {
  gateway: GatewayClient
  clock: Clock
  warn(warning: string): void
}

/** Returns the key's TTL, or null if `timeoutSeconds` plus `TIMEOUT_MARGIN_SECONDS` exceeds `maxSeconds`. */
function computeKeyTtlSeconds(settingSeconds: number, maxSeconds: number, timeoutSeconds?: number): number | null {
  if (timeoutSeconds === undefined) return maxSeconds
  const requiredSeconds = Math.ceil(timeoutSeconds) + TIMEOUT_MARGIN_SECONDS
  return requiredSeconds > maxSeconds ? null : Math.max(requiredSeconds, Math.min(settingSeconds, maxSeconds))
}

/** Mints a key, without retrying. Before returning a rejection, revokes any issued key if the gateway is reachable. */
export async function mintKey(
  keyClient: KeyClientContext,
  mintRequest: MintRequest,
  ttlOptions: { settingSeconds: number; timeoutSeconds?: number },
): Promise<LeasedKey | SpawnRejection> {
  const { gateway } = keyClient
  const limits = await gateway.getGovernedRepositories(MAX_TTL_LOOKUP_TIMEOUT_MS)
  // HydraFlow's gateway lacks this view and may treat the path as a proxy request, so a 4xx status proceeds to the
  // mint.
  if (limits.source_state !== 'available' && !(limits.source_state === 'invalid' && limits.status < 500))
    return createGatewayRejection(limits, gateway.baseUrl)
  const maxSeconds = limits.source_state === 'available' ? limits.data.max_key_ttl_seconds : ASSUMED_MAX_TTL_SECONDS
  const ttl_seconds = computeKeyTtlSeconds(ttlOptions.settingSeconds, maxSeconds, ttlOptions.timeoutSeconds)
  if (ttl_seconds === null) return createMintRejection('timeout-exceeds-key-life', 'rejected')

  const handleMintError = async (error: GatewayError) => {
    if (mayHaveMinted(error)) await revokeOrphanedKey(keyClient, mintRequest.request.spawn_id)
    return createGatewayRejection(error, gateway.baseUrl)
  }
  const malformed: GatewayError = { source_state: 'invalid', status: 200, code: 'malformed-reply' }

  if (mintRequest.version === 1) {
    const response = await gateway.mintUnboundKey({ ...mintRequest.request, ttl_seconds })
    return response.source_state === 'available'
      ? (parseKey(response.data, response.data.account_id) ?? handleMintError(malformed))
      : handleMintError(response)
  }
  const response = await gateway.mintBoundKey(mintRequest.version, { ...mintRequest.request, ttl_seconds })
  if (response.source_state !== 'available') return handleMintError(response)
  const { decision, credential_state, key_id } = response.data
  const key = parseKey(response.data, decision?.account_id)
  const isBoundModel = (model: string) => normalizeName(String(decision?.effective_model)) === normalizeName(model)
  const { effective_model: requestedModel, fallback_models: fallbackModels = [] } = mintRequest.request
  const boundModel = [requestedModel, ...fallbackModels].find(isBoundModel)
  if (key && decision?.outcome === 'selected' && credential_state === 'issued' && boundModel)
    return { ...key, fallbackModel: boundModel === requestedModel ? undefined : boundModel }

  if (typeof key_id === 'string') await revokeKey(keyClient, key_id)
  if (decision?.outcome === 'held' || decision?.outcome === 'rejected')
    return createMintRejection(parseReasonCode(decision.reason, 'malformed-reply'), decision.outcome)
  return createMintRejection(credential_state === 'withheld-replay' ? 'withheld-replay' : 'malformed-reply', 'held')
}

const parseKey = (response: { key_id: unknown; token: unknown }, accountId: unknown): LeasedKey | null =>
  typeof response.key_id === 'string' && typeof response.token === 'string' && response.token !== ''
    ? { id: response.key_id, token: response.token, accountId: typeof accountId === 'string' ? accountId : undefined }
    : null

const mayHaveMinted = (error: GatewayError): boolean =>
  error.source_state === 'invalid'
    ? error.status < 300 || error.status >= 500
    : error.source_state === 'unreachable' && !CONNECT_ERROR_CODES.includes(error.code)

/**
 * Revokes the lease of `spawnId` after a lost mint response. Its token is unknown, but it would stay listed until
 * expiry.
 */
async function revokeOrphanedKey(keyClient: KeyClientContext, spawnId: unknown): Promise<void> {
  const active = await keyClient.gateway.getActiveRoutes()
  if (active.source_state !== 'available' || !Array.isArray(active.data.leases)) return
  const orphan = active.data.leases.find((lease) => lease.spawn_id === spawnId)
  if (orphan) await revokeKey(keyClient, orphan.key_id)
}

/** Revokes `keyId`, with retries. Never throws: on failure, calls `warn` and returns null. */
export async function revokeKey({ gateway, clock, warn }: KeyClientContext, keyId: string): Promise<Receipt | null> {
  const retryDeadlineMs = clock.monotonicMs() + REVOKE_RETRY_WINDOW_MS
  let response = await gateway.revokeKey(keyId)
  for (const delayMs of REVOKE_RETRY_DELAYS_MS) {
    if (response.source_state === 'available' || (response.source_state === 'invalid' && response.status < 500)) break
    if (clock.monotonicMs() + delayMs > retryDeadlineMs) break
    await sleep(clock, delayMs)
    response = await gateway.revokeKey(keyId)
  }
  // A gateway of another implementation or an earlier version returns no receipt, or one that lacks fields.
  if (response.source_state === 'available')
    return response.data.receipt?.total_cost_usd === undefined ? null : response.data.receipt
  warn(`key ${keyId} could not be revoked (${response.code}), so it may work until it expires`)
  return null
}
