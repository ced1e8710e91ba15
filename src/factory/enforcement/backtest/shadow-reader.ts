import { catchNotFound, withFile } from '../../../io/files.ts'
import { type Line, readLines } from '../../../io/lines.ts'
import type { Disk } from '../../../ports.ts'
import { parsePartialRecord } from '../../workspace/chain.ts'
import type { ShadowPayload } from '../shadow.ts'

const TIMESTAMP_PATTERN = /"recorded_at":"([^"]+)","schema_version"/
const ENVELOPE_TAIL_BYTES = 120

export interface ReadProgress {
  readBytes: number
  totalBytes: number
  /** Lines that are damaged, or are not spawn records. */
  unreadableRecords: number
}

export interface ShadowSource<Item> {
  path: string
  /** Reduces a record to what the caller keeps, so that only one batch of records is in memory per source. */
  convert(payload: ShadowPayload, timeMs: number): Item
}

interface Cursor<Item> extends ShadowSource<Item> {
  position: number
  sizeBytes: number
  /** The converted records of the last batch, newest first. */
  buffered: Item[]
}

/**
 * Yields the records of `sources` from `sinceMs` on, merged by time, in batches. Records appended after the call starts
 * are omitted. It updates `progress` as it reads.
 */
export async function* readShadowRecords<Item extends { timeMs: number }>(
  disk: Disk,
  sources: ReadonlyArray<ShadowSource<Item>>,
  sinceMs: number,
  progress: ReadProgress,
): AsyncGenerator<Item[]> {
  let cursors: Array<Cursor<Item>> = []
  for (const source of sources) {
    const sizeBytes = (await catchNotFound(disk.stat(source.path)))?.sizeBytes ?? 0
    progress.totalBytes += sizeBytes
    cursors.push({ ...source, position: 0, sizeBytes, buffered: [] })
  }
  for (;;) {
    for (const cursor of cursors)
      while (cursor.buffered.length === 0 && cursor.position < cursor.sizeBytes) {
        await readBatch(disk, cursor, sinceMs, progress)
        if (cursor.buffered.length === 0) yield []
      }
    cursors = cursors.filter(({ buffered }) => buffered.length > 0)
    if (cursors.length === 0) return
    // No unread record precedes the earliest end of a buffer, so every record up to that time can be yielded.
    const horizonMs = Math.min(...cursors.map(({ buffered }) => (buffered[0] as Item).timeMs))
    yield cursors.flatMap(({ buffered }) => {
      const firstDueIndex = buffered.findIndex(({ timeMs }) => timeMs <= horizonMs)
      return firstDueIndex < 0 ? [] : buffered.splice(firstDueIndex).reverse()
    })
  }
}

// Reopens the file for each batch, so that the number of repositories is not limited by file descriptors.
async function readBatch<Item>(disk: Disk, cursor: Cursor<Item>, sinceMs: number, progress: ReadProgress) {
  const lines: Line[] | null | undefined = await catchNotFound(
    withFile(
      disk,
      cursor.path,
      'read',
      async (file) => (await readLines(file, cursor.position, cursor.sizeBytes).next()).value,
    ),
  )
  const lastLine = lines?.at(-1)
  const nextPosition = lastLine ? lastLine.start + lastLine.bytes.length + 1 : cursor.sizeBytes
  progress.readBytes += nextPosition - cursor.position
  cursor.position = nextPosition
  for (const { bytes } of lines ?? []) {
    const tail = bytes.toString('latin1', Math.max(0, bytes.length - ENVELOPE_TAIL_BYTES))
    if (Date.parse(TIMESTAMP_PATTERN.exec(tail)?.[1] ?? '') < sinceMs) continue
    const record = parsePartialRecord(bytes, '"considered":[', '],"context":')
    const payload = record?.payload as Partial<ShadowPayload> | undefined
    const timeMs = Date.parse(record?.recorded_at ?? '')
    if (!payload?.actual || !payload.proposed?.explanation?.context || Number.isNaN(timeMs))
      progress.unreadableRecords += 1
    else if (timeMs >= sinceMs) cursor.buffered.push(cursor.convert(payload as ShadowPayload, timeMs))
  }
  cursor.buffered.reverse()
}
