import { catchNotFound, readRange } from '../../../io/files.ts'
import { findEndOfCompleteLines, readLines } from '../../../io/lines.ts'
import type { Disk, DiskFile } from '../../../ports.ts'
import { computeSha256Hex } from '../../../protocol/canonical.ts'
import { mergeIntervals, type Segment, type SegmentStore } from '../../reports/segments.ts'
import type { RollupDirectory } from './rollup-directory.ts'

export const LEAF_BYTES = 1024 * 1024
const CHILDREN_PER_SEGMENT = 8
/** A segment's version includes its last bytes, which change if any earlier line changes in length. */
const FINGERPRINT_BYTES = 2048

export interface FileSegmentOptions {
  disk: Disk
  path: string
  rollups: RollupDirectory
  leafBytes: number
}

/**
 * Opens the file that is at `path` now. A segment is an aligned range of bytes, and holds the lines whose newline is in
 * that range, so it is complete as soon as the file reaches its end.
 */
export async function openFileSegmentStore(
  { disk, path, rollups, leafBytes }: FileSegmentOptions,
  signal: AbortSignal,
): Promise<SegmentStore> {
  await using cleanup = new AsyncDisposableStack()
  // The file is missing between a rotation and the next row. It then has no segments, so `file` is not used.
  // A failed close of a read-only file loses nothing, and would hide the error of a failed read.
  const file = cleanup.adopt(await catchNotFound(disk.open(path, 'read')), (opened) =>
    opened?.close().catch(() => {}),
  ) as DiskFile
  const stat = await file?.stat()
  const sizeBytes = stat?.sizeBytes ?? 0
  const generation = stat && (sizeBytes >= leafBytes || rollups.isInUse()) ? await rollups.observeLedger(stat) : ''

  async function describeSegment(start: number, span: number): Promise<Segment> {
    if (span < leafBytes) return { start, span, version: '', isCacheable: false, hasChildren: false }
    const fingerprintBytes = Math.min(FINGERPRINT_BYTES, span)
    const lastBytes = await readRange(file, start + span - fingerprintBytes, fingerprintBytes)
    const version = `${generation} ${computeSha256Hex(lastBytes.toString('latin1'))}`
    return { start, span, version, isCacheable: true, hasChildren: span > leafBytes }
  }

  let ledgerSync: Promise<void> | undefined
  const resources = cleanup.move()
  return {
    listSegments(parent) {
      const end = parent ? parent.start + parent.span : sizeBytes
      const maxSpan = parent ? parent.span / CHILDREN_PER_SEGMENT : Infinity
      const segments: Array<Promise<Segment>> = []
      for (let start = parent?.start ?? 0, span = 0; start < end; start += span) {
        span = Math.min(leafBytes, end - start)
        while (span * CHILDREN_PER_SEGMENT <= Math.min(maxSpan, end - start)) span *= CHILDREN_PER_SEGMENT
        segments.push(describeSegment(start, span))
      }
      return Promise.all(segments)
    },

    readRollups: (segments, layoutIndexes) =>
      Promise.all(segments.map((segment) => rollups.readRollups(segment, layoutIndexes))),

    async writeRollups(segment, contents) {
      // Otherwise a rollup could survive a power cut that its rows do not.
      ledgerSync ??= file.sync()
      await ledgerSync
      await rollups.writeRollups(segment, contents)
    },

    async scanLines(segments, onLine) {
      for (const [start, end] of mergeIntervals(segments)) {
        for await (const lines of readLines(file, await findEndOfCompleteLines(file, start), end)) {
          signal.throwIfAborted()
          for (const { bytes } of lines) onLine(bytes.toString())
        }
      }
    },

    [Symbol.asyncDispose]: () => resources.disposeAsync(),
  }
}
