import type { MintV2Response } from '../../src/protocol/mint.ts'
import type { ActiveRoutesView } from '../../src/protocol/views.ts'
import { parseJsonFields } from '../network/exchange.ts'
import type { InvariantContext } from './invariant.ts'
import { getGatewayNowMs, type IssuedKeys } from './keys.ts'
import { isMint } from './wire.ts'

export function watchLeases({ context, world, reportViolation }: InvariantContext, keys: IssuedKeys) {
  const attempts = new Map<string, { keyIds: Set<string>; tokenCount: number; evictedAtMs: number }>()
  // Track the maximum wall-clock time: a key that expired while the clock was ahead would look active after a backward
  // jump.
  let latestMs = 0
  const updateLatestTime = () => {
    latestMs = Math.max(latestMs, getGatewayNowMs(world))
  }
  context.on('clock-jump', updateLatestTime)

  context.on('response', (exchange) => {
    if (!isMint(exchange)) return
    const { key_id, token, decision } = parseJsonFields(exchange.response) as Partial<MintV2Response>
    if (!decision || !key_id) return
    updateLatestTime()
    const id = decision.mint_attempt_id
    const evictedAtMs = Date.parse(decision.recorded_at) + world.gateway.settings.maxKeyTtlSeconds * 1000
    const previous = attempts.get(id)
    const attemptState =
      previous && latestMs < previous.evictedAtMs ? previous : { keyIds: new Set<string>(), tokenCount: 0, evictedAtMs }
    attempts.set(id, attemptState)
    attemptState.keyIds.add(key_id)
    if (token) attemptState.tokenCount++
    if (attemptState.keyIds.size > 1)
      reportViolation('one-lease-per-attempt', `${id} has ${attemptState.keyIds.size} leases`)
    if (attemptState.tokenCount > 1)
      reportViolation('one-lease-per-attempt', `the token of attempt ${id} was returned twice`)
  })

  return ({ leases, lease_count }: ActiveRoutesView) => {
    updateLatestTime()
    const decisionIds = leases.flatMap(({ mint_decision_id }) => mint_decision_id ?? [])
    if (new Set(decisionIds).size < decisionIds.length)
      reportViolation('one-lease-per-attempt', 'an attempt has two leases')

    const liveKeyIds = new Set(leases.map(({ key_id }) => key_id))
    const isComparable = leases.length === lease_count && !keys.isStoreEdited
    for (const { keyId, revocationState, expiresAtMs } of isComparable ? keys.byId.values() : []) {
      if (revocationState === 'acknowledged' && liveKeyIds.has(keyId))
        reportViolation('revoked-key-stays-dead', `revoked key ${keyId} is active`)
      const isLost = revocationState === 'never' && expiresAtMs > latestMs && !liveKeyIds.has(keyId)
      if (isLost) reportViolation('acknowledged-key-survives', `acknowledged key ${keyId} is missing`)
    }
  }
}
