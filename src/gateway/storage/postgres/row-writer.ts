import { getKeyCounterId } from '../../budgets/scope.ts'
import type { CostGetter, CounterListener } from '../../ledger/store.ts'
import type { StoredRow } from '../../ledger/stored-row.ts'
import type { Database } from './database.ts'
import { toColumns } from './ledger-table.ts'
import type { ScopeRegistry, ScopeState } from './scope-registry.ts'

const FINISH_STATEMENT = {
  name: 'finish-requests',
  text: 'select hfroute_finish_requests($1, $2, $3, $4, $5) as result',
}

interface FinishResult {
  inserted_count: number
  /** The stored `gateway-crashed` rows that conflict with the given ones. */
  estimates: string[] | null
  counters: Record<string, string> | null
}

const isCrashEstimate = (row: StoredRow): boolean => row.failure_reason === 'gateway-crashed'

export interface RowWriterOptions {
  writes: Database
  registry: ScopeRegistry
  getCost: CostGetter
  onCounterChange?: CounterListener
}

/**
 * Returns a function that inserts ledger rows, releases their reservations and charges their counters, in one
 * transaction. It resolves to the number of rows stored. A row that exists is skipped, so a call can be repeated; only
 * the estimate for a replica that was presumed dead is replaced.
 */
export function createRowWriter({ writes, registry, getCost, onCounterChange }: RowWriterOptions) {
  async function finishRequests(
    { version, scopes }: ScopeState,
    rows: readonly StoredRow[],
    replacedLines: string[] = [],
  ) {
    const toCharge = (row: StoredRow, sign: bigint) => ({
      request_id: row.request_id,
      counter_ids: [...scopes.getCounterIds(row), getKeyCounterId(row.key_id ?? '')],
      amount: String(sign * getCost(row)),
    })
    const charges = [
      ...rows.map((row) => toCharge(row, 1n)),
      ...replacedLines.map((line) => toCharge(JSON.parse(line), -1n)),
    ]
    const [response] = await writes.query<{ result: FinishResult | null }>(
      FINISH_STATEMENT,
      version,
      rows.map((row) => row.request_id),
      JSON.stringify(rows.map((row) => ({ ...toColumns(row), budget_version: version }))),
      JSON.stringify(charges.filter(({ amount }) => amount !== '0')),
      replacedLines,
    )
    const result = response?.result ?? null
    for (const [counterId, spent] of Object.entries(result?.counters ?? {})) onCounterChange?.(counterId, BigInt(spent))
    return result
  }

  return async function writeRows(givenRows: readonly StoredRow[]): Promise<number> {
    // The charges of a repeated row would be applied twice.
    const rowsById = new Map<string | undefined, StoredRow>()
    for (const row of givenRows)
      if (!rowsById.has(row.request_id) || !isCrashEstimate(row)) rowsById.set(row.request_id, row)
    const result = await registry.retryWhileStale((state) => finishRequests(state, [...rowsById.values()]))
    const replacements = (result.estimates ?? []).flatMap((line) => {
      const row = rowsById.get(JSON.parse(line).request_id)
      return row && !isCrashEstimate(row) ? [{ row, line }] : []
    })
    if (replacements.length === 0) return result.inserted_count
    const replaced = await registry.retryWhileStale(async (state) => {
      // A backfill in progress may or may not have counted the estimate, so it must finish first.
      await registry.completeBackfills()
      if (state !== registry.state) return null
      return finishRequests(
        state,
        replacements.map(({ row }) => row),
        replacements.map(({ line }) => line),
      )
    })
    return result.inserted_count + replaced.inserted_count
  }
}
