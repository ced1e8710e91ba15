import type { Ports } from '../../../ports.ts'
import type { LedgerRow } from '../../../protocol/ledger.ts'
import { parseLedgerLine, type StoredRow } from '../../ledger/stored-row.ts'
import { createCostGetter, type StorageDependencies } from '../storage.ts'
import { connectDatabase } from './database.ts'
import { migrateSchema } from './migrations/index.ts'
import { createRowWriter } from './row-writer.ts'
import { ScopeRegistry } from './scope-registry.ts'

const POOL = { maxConnections: 1, timeoutMs: 60_000 }
/** A batch holds the locks of its budget counters, and running gateways wait for them. */
const ROWS_PER_BATCH = 500
const MAX_LISTED_LINES = 10
/** The ids become index entries, whose size PostgreSQL limits. */
const ID_PATTERN = /^[!-~]{1,200}$/

export interface ImportResult {
  imported_count: number
  /** Rows whose `request_id` was already in the database. */
  duplicate_count: number
  unreadable_count: number
  /** The first few line numbers, starting at 1. */
  unreadable_lines: number[]
}

/** The token columns are integers, and PostgreSQL has no year 0. */
const isImportable = (row: StoredRow): row is LedgerRow =>
  [row.request_id, row.key_id].every((id) => typeof id === 'string' && ID_PATTERN.test(id)) &&
  [row.input_tokens, row.output_tokens, row.cache_read_input_tokens, row.cache_creation_input_tokens].every(
    Number.isInteger,
  ) &&
  /^(?!0000)\d/.test(row.timestamp)

/** Connects to `url` and creates or upgrades its schema. Methods reject with `StoreUnavailable`. */
export async function openLedgerImporter(ports: Ports, url: string, prices: StorageDependencies['prices']) {
  await using cleanup = new AsyncDisposableStack()
  const database = cleanup.adopt(connectDatabase(url, POOL, ports), (opened) => opened.close())
  await migrateSchema(database)
  const getCost = createCostGetter(prices)
  const registry = new ScopeRegistry({ writes: database, background: database, clock: ports.clock, getCost })
  const writeRows = createRowWriter({ writes: database, registry, getCost })
  const resources = cleanup.move()

  return {
    /** Inserts each row in `lineBatches` that the database lacks, and charges it to the budgets that match it. */
    async importLines(lineBatches: AsyncIterable<string[]>): Promise<ImportResult> {
      const result: ImportResult = { imported_count: 0, duplicate_count: 0, unreadable_count: 0, unreadable_lines: [] }
      let lineNumber = 0
      let pendingRows: LedgerRow[] = []
      function countUnreadableLine(): void {
        if (result.unreadable_count++ < MAX_LISTED_LINES) result.unreadable_lines.push(lineNumber)
      }
      async function flushRows(): Promise<void> {
        const importedCount = await writeRows(pendingRows)
        result.imported_count += importedCount
        result.duplicate_count += pendingRows.length - importedCount
        pendingRows = []
      }

      for await (const lines of lineBatches) {
        for (const line of lines) {
          lineNumber += 1
          const row = parseLedgerLine(line, countUnreadableLine)
          if (row && isImportable(row)) pendingRows.push(row)
          else if (row) countUnreadableLine()
          if (pendingRows.length === ROWS_PER_BATCH) await flushRows()
        }
      }
      if (pendingRows.length > 0) await flushRows()
      return result
    },

    [Symbol.asyncDispose]: () => resources.disposeAsync(),
  }
}
