import * as z from 'zod'
import { createJsonResponse } from '../../io/http-server.ts'
import { sleep } from '../../io/time.ts'
import type { Receipt, RevokeResponse } from '../../protocol/mint.ts'
import { findSecret } from '../../protocol/secrets.ts'
import { KEY_ID_PATTERN } from '../../protocol/views.ts'
import type { KeyAborts } from '../keys/aborts.ts'
import type { GatewayContext } from './context.ts'
import type { RouteRequest, Routes } from './control-plane.ts'
import { ControlApiError, parseRequestInput } from './response.ts'

/** How long an abort waits for the rows of the reset requests, so that its receipt is final. */
const SETTLE_TIMEOUT_MS = 1500
const SETTLE_POLL_MS = 50
const MAX_UNAUDITED_KEYS = 10_000

const revokeQuerySchema = z.object({ abort: z.enum(['true', 'false']).default('false') })

export function createRevokeRoutes({ ports, storage, metrics }: GatewayContext, aborts: KeyAborts): Routes {
  const { clock, log } = ports
  const { leases, reports } = storage
  /** Keys that were stopped while the audit log could not be written. The caller's retry audits them. */
  const unauditedKeyIds = new Set<string>()
  const { getReceipt } = reports

  /** The abort is recorded before the revoke, so that a receipt names the actor as soon as the agent notices. */
  async function abortKey(keyId: string, actor: string): Promise<boolean> {
    try {
      const lease = await leases.findLease(keyId)
      // A revoked or expired key can still have open requests.
      const hasEffect = lease || unauditedKeyIds.has(keyId) || (await getReceipt(keyId))?.in_flight_requests !== 0
      if (hasEffect) {
        if (unauditedKeyIds.size < MAX_UNAUDITED_KEYS) unauditedKeyIds.add(keyId)
        await aborts.recordAbort(keyId, lease, actor)
        unauditedKeyIds.delete(keyId)
      }
      return await leases.revokeKey(keyId)
    } catch (error) {
      // Stop the spending that this process can reach. The caller gets 503, and must retry.
      void leases.revokeKey(keyId).catch(() => {})
      throw error
    } finally {
      aborts.resetRequests(keyId)
    }
  }

  async function waitForFinalReceipt(keyId: string, wasLive: boolean): Promise<Receipt | null> {
    const deadlineMs = clock.monotonicMs() + SETTLE_TIMEOUT_MS
    for (;;) {
      await sleep(clock, SETTLE_POLL_MS)
      const receipt = await getReceipt(keyId, wasLive)
      if (!receipt?.in_flight_requests || clock.monotonicMs() >= deadlineMs) return receipt
    }
  }

  async function handleRevoke({ params: { keyId = '' }, query, actor }: RouteRequest) {
    // If `keyId` is a complete token, `revoked: false` would be misleading and the response would echo the token.
    if (findSecret(keyId))
      throw new ControlApiError(
        'credential-shaped-value',
        'key_id must be the 26 characters after hfgw_, not the token',
      )
    const shouldAbort =
      query.size > 0 && parseRequestInput(revokeQuerySchema, Object.fromEntries(query)).abort === 'true'
    if (!KEY_ID_PATTERN.test(keyId))
      return createJsonResponse({ key_id: keyId, revoked: false, receipt: null } satisfies RevokeResponse)

    const revoked = await (shouldAbort ? abortKey(keyId, actor) : leases.revokeKey(keyId))
    if (revoked) metrics.countRevocation()
    log.info({ key_id: keyId, revoked, aborted_by: shouldAbort ? actor : undefined }, 'revoked a key')
    const usage = await (shouldAbort ? waitForFinalReceipt(keyId, revoked) : getReceipt(keyId, revoked))
    const receipt = usage && { ...usage, aborted_by: await aborts.findAbort(keyId, revoked) }
    const isKnownKey = revoked || receipt?.requests || receipt?.in_flight_requests || receipt?.aborted_by
    return createJsonResponse({ key_id: keyId, revoked, receipt: isKnownKey ? receipt : null } satisfies RevokeResponse)
  }

  return { 'DELETE /control/v1/keys/:keyId': { access: 'revoke', handle: handleRevoke } }
}
