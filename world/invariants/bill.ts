import type { LedgerRow } from '../../src/protocol/ledger.ts'
import { isGatewayHost } from '../actors/gateway.ts'
import type { UpstreamRequest } from '../providers/mock-provider.ts'
import type { InvariantContext } from './invariant.ts'

const MAX_ROUNDING_USD = 1e-9

/** A request that was sent just before a power cut reaches the provider within this time. */
const MAX_TRANSIT_MS = 100

const isEstimate = (row: LedgerRow): boolean => row.cost_usd === null || row.list_cost_usd !== undefined

/**
 * Compares the ledger with the mock provider's bill. A row that has the provider's request id is joined to its request.
 * Every other billed request needs an estimated row without one.
 */
export function watchBill({ context, world, reportViolation }: InvariantContext): () => void {
  const { gateway, upstream, database } = world
  const reportMismatch = (message: string) => reportViolation('cost-equals-bill', message)
  /** A power cut loses the records that were not synced yet. */
  let lastPowerCutMs = -1
  context.on('power-cut', (host) => {
    if (isGatewayHost(host)) lastPowerCutMs = context.scheduler.elapsedMs + MAX_TRANSIT_MS
  })

  function checkJoinedRow(row: LedgerRow, { billUsd }: UpstreamRequest): void {
    const hasOwnRates = gateway.replicas.some(({ env }) => env.GATEWAY_PRICES_PATH)
    if (isEstimate(row) || billUsd === null || (hasOwnRates && billUsd > 0)) return
    if (Math.abs(Number(row.cost_usd) - billUsd) > MAX_ROUNDING_USD)
      reportMismatch(`${row.request_id} has the exact cost ${row.cost_usd}, but the provider billed ${billUsd}`)
  }

  return () => {
    if (upstream.requests.length === 0) return
    if (database.hasManualEdits || gateway.host.files.hasManualEdits(gateway.settings.ledgerPath)) return
    const unjoinedRequests = new Map(
      upstream.requests.filter(({ from }) => isGatewayHost(from)).map((request) => [request.requestId, request]),
    )
    let unjoinedEstimateCount = 0
    for (const row of gateway.ledger()) {
      if ((row.cost_usd === null) === (row.estimated_cost_usd === null))
        reportMismatch(`${row.request_id} must have exactly one of cost_usd and estimated_cost_usd`)
      const request = unjoinedRequests.get(row.upstream_request_id ?? '')
      if (request) {
        unjoinedRequests.delete(request.requestId)
        checkJoinedRow(row, request)
      } else if (isEstimate(row)) unjoinedEstimateCount += 1
      else if (row.upstream_request_id === null && row.cost_usd !== 0)
        reportMismatch(`${row.request_id} has the exact cost ${row.cost_usd}, but no provider response`)
    }
    const billedCount = [...unjoinedRequests.values()].filter(
      ({ billUsd, startedAtMs }) => Number(billUsd) > 0 && startedAtMs > lastPowerCutMs,
    ).length
    if (billedCount > unjoinedEstimateCount)
      reportMismatch(`${billedCount} billed requests have no exact row, and only ${unjoinedEstimateCount} an estimate`)
  }
}
