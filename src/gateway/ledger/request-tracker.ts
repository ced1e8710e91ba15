import type { Clock } from '../../ports.ts'
import type { LedgerRow } from '../../protocol/ledger.ts'
import type { Lease } from '../keys/store.ts'
import { getGroupKeys, RECEIPT_DIMENSIONS } from '../reports/dimensions.ts'
import { addToKeyUsage, createEmptyKeyUsage, type KeyUsage } from '../reports/key-usage.ts'
import { getRecordedCost, getRowSums } from '../reports/sums.ts'
import { createRecentRows, type RecentRows } from './recent-rows.ts'

const MIN_KEYS_BEFORE_SWEEP = 1024

/** An authenticated request that has no ledger row yet. */
export interface InFlightRequest {
  readonly requestId: string
  readonly lease: Lease
  /** Without the query string, and redacted. */
  readonly path: string
  readonly startedAtMs: number
}

/** In-memory record of the requests that this process has handled since `startedAtMs`. */
export interface RequestTracker {
  readonly startedAtMs: number
  /** Lists `inFlightRequest` as in flight until `endRequest`. */
  beginRequest(inFlightRequest: InFlightRequest): void
  /** Adds `row` to the recent rows and the key's usage. */
  endRequest(inFlightRequest: InFlightRequest, row: LedgerRow): void
  /** Oldest first. */
  listInFlight(): InFlightRequest[]
  hasInFlightRequests(): boolean
  countInFlight(keyId: string): number
  /** @param repoSlug Selects one repository. */
  listRecent(repoSlug?: string): RecentRows
  /** Totals of the ended requests of `keyId`. Null before its first request, and some time after its expiry. */
  getKeyUsage(keyId: string): KeyUsage | null
}

export function createRequestTracker(clock: Clock): RequestTracker {
  const inFlightRequests = new Set<InFlightRequest>()
  const recentRows = createRecentRows()
  const keys = new Map<string, { usage: KeyUsage; inFlightCount: number; expiresAtMs: number }>()
  let sweepThreshold = MIN_KEYS_BEFORE_SWEEP

  function getOrCreateKey({ keyId, expiresAtMs }: Lease) {
    const existing = keys.get(keyId)
    if (existing) return existing
    // Sweeping only when `keys` has doubled in size is amortized O(1) per key and needs no timer.
    if (keys.size >= sweepThreshold) {
      const nowMs = clock.nowMs()
      for (const [id, key] of keys) if (key.expiresAtMs < nowMs && key.inFlightCount === 0) keys.delete(id)
      sweepThreshold = Math.max(MIN_KEYS_BEFORE_SWEEP, keys.size * 2)
    }
    return keys.getOrInsert(keyId, { usage: createEmptyKeyUsage(), inFlightCount: 0, expiresAtMs })
  }

  return {
    startedAtMs: clock.nowMs(),
    beginRequest(inFlightRequest) {
      inFlightRequests.add(inFlightRequest)
      getOrCreateKey(inFlightRequest.lease).inFlightCount += 1
    },
    endRequest(inFlightRequest, row) {
      const key = getOrCreateKey(inFlightRequest.lease)
      if (inFlightRequests.delete(inFlightRequest)) key.inFlightCount -= 1
      recentRows.add(row)
      addToKeyUsage(key.usage, getGroupKeys(row, RECEIPT_DIMENSIONS), getRowSums(row, getRecordedCost(row)))
    },
    listInFlight: () => [...inFlightRequests],
    hasInFlightRequests: () => inFlightRequests.size > 0,
    countInFlight: (keyId) => keys.get(keyId)?.inFlightCount ?? 0,
    listRecent: recentRows.list,
    getKeyUsage: (keyId) => keys.get(keyId)?.usage ?? null,
  }
}
