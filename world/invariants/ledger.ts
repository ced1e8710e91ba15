import { isGatewayHost } from '../actors/gateway.ts'
import type { Exchange } from '../network/exchange.ts'
import { isBillable } from './attempts.ts'
import type { InvariantContext } from './invariant.ts'
import type { IssuedKeys } from './keys.ts'
import { getSyncedBeforeMs } from './sync-window.ts'
import { getGatewayErrorCode, getUpstreamAccountId, isDataPlane } from './wire.ts'

/** Requests that fail with these codes have no active key, and therefore no ledger row. */
const UNRECORDED_ERROR_CODES = ['invalid-key', 'storage-unavailable']
/** The rows of these refusals never stand for a request that a provider billed. */
const UNFORWARDED_ERROR_CODES = ['ledger-unavailable', 'budget-exhausted', 'model-not-bound']

export function watchLedger({ context, world, reportViolation }: InvariantContext, keys: IssuedKeys) {
  const { gateway, database, store } = world
  const startedCounts = new Map<string, number>()
  const keyIds = new Map<Exchange, string>()
  let completedRequests: Array<{ keyId: string; atMs: number; served: boolean }> = []
  let upstreamRequests: Array<{ exchange: Exchange; atMs: number }> = []
  const hasGatewayEvent = (kind: 'fault' | 'crash', pattern = /./) =>
    context.trace.some((event) => event.kind === kind && isGatewayHost(event.host) && pattern.test(event.text))

  context.on('request', (exchange) => {
    // A request that was in transit during a power cut may have lost its start record.
    const mayLackRecord = !exchange.wasSenderAlive && store === 'file' && hasGatewayEvent('crash', /^power cut/)
    if (getUpstreamAccountId(exchange) && !mayLackRecord)
      upstreamRequests.push({ exchange, atMs: context.scheduler.elapsedMs })
    const keyId = isDataPlane(exchange) && keys.findPresentedKey(exchange)?.keyId
    if (!keyId) return
    keyIds.set(exchange, keyId)
    startedCounts.set(keyId, (startedCounts.get(keyId) ?? 0) + 1)
  })
  context.on('response', (exchange) => {
    const keyId = keyIds.get(exchange)
    if (!keyId || UNRECORDED_ERROR_CODES.includes(getGatewayErrorCode(exchange) ?? '')) return
    completedRequests.push({ keyId, atMs: context.scheduler.elapsedMs, served: exchange.status === 200 })
  })
  context.on('power-cut', (host) => {
    // On PostgreSQL, a row is committed, or synced to the spool, before its response ends.
    if (host !== 'gateway' || store === 'postgres') return
    const syncedBeforeMs = getSyncedBeforeMs(context)
    completedRequests = completedRequests.filter(({ atMs }) => atMs < syncedBeforeMs)
    upstreamRequests = upstreamRequests.filter(({ atMs }) => atMs < syncedBeforeMs)
  })

  return () => {
    if (keyIds.size === 0 || database.hasManualEdits || gateway.host.files.hasManualEdits(gateway.settings.ledgerPath))
      return
    const rows = gateway.ledger()
    if (new Set(rows.map((row) => row.request_id)).size < rows.length)
      reportViolation('one-row-per-request', 'the ledger has a duplicate request_id')

    // If the row cannot be written, an error response is still sent, but a successful response is not.
    const diskFailed = hasGatewayEvent('fault', /^E[A-Z]+ at /)
    const requiredRows = completedRequests.filter(({ served }) => served || !diskFailed)
    for (const [keyId, startedCount] of startedCounts) {
      const keyRows = rows.filter((row) => row.key_id === keyId)
      // The estimate that recovery records cannot stand in for the row of a request that was answered.
      const finalRowCount = keyRows.filter((row) => row.failure_reason !== 'gateway-crashed').length
      const requiredCount = requiredRows.filter((request) => request.keyId === keyId).length
      if (finalRowCount >= requiredCount && keyRows.length <= startedCount) continue
      reportViolation(
        'one-row-per-request',
        `${keyId} has ${keyRows.length} rows, ${finalRowCount} of them final, for ${startedCount} requests, ${requiredCount} answered`,
      )
    }
    // The attempts that a request failed over from share its row.
    const hasFailover = keys.byId.values().some(({ canFailOver }) => canFailOver)
    const forwardedCount = upstreamRequests.filter(({ exchange }) => !hasFailover || isBillable(exchange)).length
    // The provider may have billed a request that has no complete response, whatever fault ended it.
    const rowCount = rows.filter((row) => !UNFORWARDED_ERROR_CODES.includes(row.refusal_reason ?? '')).length
    if (rowCount < forwardedCount)
      reportViolation(
        'forwarded-request-has-a-row',
        `there are ${rowCount} rows for ${forwardedCount} requests that went upstream`,
      )
  }
}
