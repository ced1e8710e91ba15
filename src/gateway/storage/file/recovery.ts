import type { AppendFile } from '../../../io/append-file.ts'
import { rewriteRange } from '../../../io/files.ts'
import type { Disk } from '../../../ports.ts'
import type { Money } from '../../../protocol/money.ts'
import { getKeyCounterId, ScopeSet } from '../../budgets/scope.ts'
import type { LeaseFinder } from '../../keys/store.ts'
import type { CostGetter } from '../../ledger/store.ts'
import type { StoredRow } from '../../ledger/stored-row.ts'
import type { JournalState } from './journal-state.ts'
import { findLastRequestId, findOffsetAfterRow, readRows } from './ledger-scan.ts'

/** A checkpoint is at most a fraction of a second old, so its last row is this close to the end if it is there at all. */
const MAX_UNSETTLED_BYTES = 64 * 1024 * 1024

export interface RecoveryOptions {
  state: JournalState
  disk: Disk
  ledgerPath: string
  ledgerFile: AppendFile
  leases: LeaseFinder
  getCost: CostGetter
}

/**
 * Brings `state` up to date with the ledger after a restart. Charges the rows that follow the last checkpoint, and
 * durably appends an `interrupted` row for each start record that has no row. Returns the number of those. If this is
 * interrupted, running it again has the same result.
 */
export async function recoverAbandonedRequests({
  state,
  disk,
  ledgerPath,
  ledgerFile,
  leases,
  getCost,
}: RecoveryOptions): Promise<number> {
  const { file, sizeBytes } = ledgerFile
  const scopes = new ScopeSet(state.scopes)

  function chargeCounter(id: string, cost: Money, expiresAtMs?: number): void {
    const counter = state.counters.get(id)
    state.counters.set(id, { ...counter, id, spent: String(BigInt(counter?.spent ?? 0) + cost), expiresAtMs })
  }

  async function settleRow(row: StoredRow): Promise<void> {
    const cost = getCost(row)
    state.starts.delete(row.request_id ?? '')
    if (cost === 0n) return
    for (const counterId of scopes.getCounterIds(row)) chargeCounter(counterId, cost)
    const lease = await leases.findLease(row.key_id ?? '')
    if (lease?.maxCostUsd !== undefined) chargeCounter(getKeyCounterId(lease.keyId), cost, lease.expiresAtMs)
  }

  const { lastRequestId } = state
  let unsettledOffset = lastRequestId === '' ? 0 : null
  if (lastRequestId) unsettledOffset = await findOffsetAfterRow(file, sizeBytes, lastRequestId, MAX_UNSETTLED_BYTES)
  // The rows after the checkpoint are about to replace their start records, and the last sync of them may have failed.
  if (state.starts.size > 0)
    await rewriteRange(disk, ledgerPath, Math.max(unsettledOffset ?? 0, sizeBytes - MAX_UNSETTLED_BYTES), sizeBytes)
  // If the checkpoint's last row is missing, the file was archived or edited. Only a start record then shows that a row
  // is new.
  if (unsettledOffset !== null || state.starts.size > 0) {
    for await (const rows of readRows(file, unsettledOffset ?? 0, sizeBytes))
      for (const row of rows)
        if (row.request_id && (unsettledOffset !== null || state.starts.has(row.request_id))) await settleRow(row)
  }

  const abandonedRows = [...state.starts.values()]
  if (abandonedRows.length > 0) {
    ledgerFile.write(Buffer.from(abandonedRows.map((row) => `${JSON.stringify(row)}\n`).join('')))
    await ledgerFile.sync()
    for (const row of abandonedRows) await settleRow(row)
  }
  state.lastRequestId = ledgerFile.sizeBytes === 0 ? '' : await findLastRequestId(file, ledgerFile.sizeBytes)
  return abandonedRows.length
}
