import { createBatcher } from '../../../io/batcher.ts'
import type { Clock } from '../../../ports.ts'
import { getKeyCounterId, getScopeId, KEY_SCOPE_ID } from '../../budgets/scope.ts'
import type { Reservation, ReservationResult } from '../../ledger/store.ts'
import type { Database } from './database.ts'
import type { ScopeRegistry, ScopeState } from './scope-registry.ts'

const MAX_BATCH_SIZE = 200
const BEGIN_STATEMENT = { name: 'begin-requests', text: 'select hfroute_begin_requests($1, $2, $3, $4) as results' }

function toRequestRow({ lease, row, reservedCost, isFree, limits, waitedMs }: Reservation, { scopes }: ScopeState) {
  const hasKeyLimit = lease.maxCostUsd !== undefined
  const isBackfilled = (scopeId: string) => scopeId === KEY_SCOPE_ID || scopes.byId.get(scopeId)?.isBackfilled
  return {
    request_id: row.request_id,
    key_id: row.key_id,
    reserved: String(reservedCost),
    counter_ids: [...scopes.getCounterIds(row), ...(hasKeyLimit ? [getKeyCounterId(lease.keyId)] : [])],
    limits: limits.map(({ counterId, maxCost, maxOpenRequests, isBlocked }) => ({
      counter_id: counterId,
      max_cost: maxCost?.toString(),
      max_open: maxOpenRequests,
      is_blocked: isBlocked || !isBackfilled(getScopeId(counterId)),
    })),
    is_free: isFree,
    waited_ms: waitedMs,
    key_expires_ms: hasKeyLimit ? lease.expiresAtMs : undefined,
    line: JSON.stringify(row),
  }
}

function toReservationResult(blocking: Record<string, string> | null): ReservationResult {
  if (!blocking) return { kind: 'reserved' }
  return {
    kind: 'blocked',
    spentByCounterId: new Map(Object.entries(blocking).map(([id, spent]) => [id, BigInt(spent)])),
  }
}

/** Returns a function that checks the limits and writes the start record, with one statement for each batch. */
export const createReserver = (clock: Clock, writes: Database, registry: ScopeRegistry, replicaId: string) =>
  createBatcher(clock, {
    maxItems: MAX_BATCH_SIZE,
    run: (reservations: Reservation[]) =>
      registry.retryWhileStale(async (state) => {
        const requests = reservations.map((reservation) => toRequestRow(reservation, state))
        const counterIds = [...new Set(requests.flatMap((request) => request.counter_ids))]
        type Row = { results: Array<Record<string, string> | null> | null }
        const [row] = await writes.query<Row>(
          BEGIN_STATEMENT,
          state.version,
          replicaId,
          JSON.stringify(requests),
          counterIds,
        )
        return row?.results?.map(toReservationResult) ?? null
      }),
  })
