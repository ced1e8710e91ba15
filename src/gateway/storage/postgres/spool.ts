import { join } from 'node:path'
import { catchNotFound, ensureDirectory, readBytes, replaceFile } from '../../../io/files.ts'
import type { Disk } from '../../../ports.ts'
import type { LedgerRow } from '../../../protocol/ledger.ts'
import { parseStoredRow } from '../../ledger/stored-row.ts'

const SUFFIX = '.jsonl'

/**
 * Stores ledger rows that the database did not accept, one file per batch. Files are created atomically and inserts are
 * idempotent, so replicas on one host may share `directory` and deliver each other's batches.
 */
export async function openSpool(disk: Disk, directory: string) {
  // Create `directory` now, so that a failure prevents startup instead of interrupting a stream.
  await ensureDirectory(disk, directory)
  return {
    async writeBatch(rows: readonly LedgerRow[]): Promise<void> {
      const lines = rows.map((row) => `${JSON.stringify(row)}\n`)
      await replaceFile(disk, join(directory, `${rows[0]?.request_id}${SUFFIX}`), lines.join(''))
    },

    /**
     * Deletes each file once `insertRows` has stored its rows. Returns the paths of the files that cannot be parsed.
     */
    async deliverBatches(insertRows: (rows: LedgerRow[]) => Promise<unknown>): Promise<string[]> {
      const unreadablePaths: string[] = []
      const names = (await catchNotFound(disk.list(directory))) ?? []
      for (const path of names.filter((name) => name.endsWith(SUFFIX)).map((name) => join(directory, name))) {
        const bytes = await readBytes(disk, path)
        const rows = bytes ? parseRows(bytes.toString()) : []
        if (rows) await insertRows(rows).then(() => catchNotFound(disk.unlink(path)))
        else unreadablePaths.push(path)
      }
      return unreadablePaths
    },
  }
}

function parseRows(text: string): LedgerRow[] | null {
  const rows = text.trimEnd().split('\n').map(parseStoredRow)
  return rows.every((row) => row && 'request_id' in row && 'key_id' in row) ? (rows as LedgerRow[]) : null
}
