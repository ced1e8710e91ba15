import { findEndOfCompleteLines, readLines } from '../../../io/lines.ts'
import type { DiskFile } from '../../../ports.ts'
import { parseLedgerLine, type StoredRow } from '../../ledger/stored-row.ts'

const INITIAL_SEARCH_BYTES = 64 * 1024

const TIMESTAMP_PREFIX = Buffer.from('"timestamp":"')
const TIMESTAMP_LENGTH = '2030-01-01T00:00:00.000Z'.length

/** Compares without parsing `line`. Returns false if in doubt: for another time format, or a line that joins two rows. */
function isRowBefore(line: Buffer, since: string): boolean {
  const start = line.indexOf(TIMESTAMP_PREFIX) + TIMESTAMP_PREFIX.length
  const timestamp = line.toString('latin1', start, start + TIMESTAMP_LENGTH)
  return timestamp < since && timestamp.endsWith('Z') && !line.includes(0)
}

/** Yields the valid rows in `[start, end)` of a ledger file, one batch per read. It may skip those before `since`. */
export async function* readRows(file: DiskFile, start: number, end: number, since = ''): AsyncGenerator<StoredRow[]> {
  for await (const lines of readLines(file, start, end)) {
    const selectedLines = since === '' ? lines : lines.filter(({ bytes }) => !isRowBefore(bytes, since))
    yield selectedLines.map(({ bytes }) => parseLedgerLine(bytes.toString(), () => {})).filter((row) => row !== null)
  }
}

/** Returns the offset after the row of `requestId`, searching backwards through at most `maxBytes`, or null. */
export async function findOffsetAfterRow(
  file: DiskFile,
  end: number,
  requestId: string,
  maxBytes: number,
): Promise<number | null> {
  // Includes the field name, because another row may have the same text in a field that clients set.
  const marker = Buffer.from(`"request_id":${JSON.stringify(requestId)}`)
  for (
    let rangeEnd = end, rangeBytes = INITIAL_SEARCH_BYTES;
    rangeEnd > 0 && end - rangeEnd < maxBytes;
    rangeBytes *= 4
  ) {
    const rangeStart = await findEndOfCompleteLines(file, Math.max(0, rangeEnd - rangeBytes))
    let offset: number | null = null
    for await (const lines of readLines(file, rangeStart, rangeEnd)) {
      // Use the last match: a row that a power cut damaged precedes the `interrupted` row that replaced it.
      const line = lines.findLast(({ bytes }) => bytes.includes(marker))
      if (line) offset = line.start + line.bytes.length + 1
    }
    if (offset !== null) return offset
    rangeEnd = rangeStart
  }
  return null
}

/** Returns the request id of the last valid row near `end`, if there is one. */
export async function findLastRequestId(file: DiskFile, end: number): Promise<string | null> {
  let requestId: string | null = null
  const start = await findEndOfCompleteLines(file, Math.max(0, end - INITIAL_SEARCH_BYTES))
  for await (const rows of readRows(file, start, end))
    requestId = rows.findLast((row) => row.request_id)?.request_id ?? requestId
  return requestId
}
