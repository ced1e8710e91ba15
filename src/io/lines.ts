import type { DiskFile } from '../ports.ts'
import { readRange } from './files.ts'

const NEWLINE = 0x0a
const FORWARD_CHUNK_BYTES = 256 * 1024
const BACKWARD_CHUNK_BYTES = 16 * 1024

export interface Line {
  /** Without the newline. */
  bytes: Buffer
  start: number
}

/**
 * Yields the complete lines in `[start, end)`, one batch per read, because an `await` per line would dominate the cost.
 * An unterminated last line is omitted; it begins after the last yielded line.
 */
export async function* readLines(file: DiskFile, start: number, end: number): AsyncGenerator<Line[]> {
  let partialChunks: Buffer[] = []
  let lineStart = start
  for (let position = start; position < end; ) {
    const chunk = await readRange(file, position, Math.min(FORWARD_CHUNK_BYTES, end - position))
    if (chunk.length === 0) return
    const lines: Line[] = []
    let segmentStart = 0
    for (
      let newlineIndex = chunk.indexOf(NEWLINE);
      newlineIndex >= 0;
      newlineIndex = chunk.indexOf(NEWLINE, segmentStart)
    ) {
      const segment = chunk.subarray(segmentStart, newlineIndex)
      lines.push({
        bytes: partialChunks.length > 0 ? Buffer.concat([...partialChunks, segment]) : segment,
        start: lineStart,
      })
      partialChunks = []
      segmentStart = newlineIndex + 1
      lineStart = position + segmentStart
    }
    if (segmentStart < chunk.length) partialChunks.push(chunk.subarray(segmentStart))
    position += chunk.length
    if (lines.length > 0) yield lines
  }
}

/** Returns the offset after the last newline before `end`, or 0. A result below `end` is the start of a torn line. */
export async function findEndOfCompleteLines(file: DiskFile, end: number): Promise<number> {
  for (
    let rangeEnd = end, rangeLength = BACKWARD_CHUNK_BYTES;
    rangeEnd > 0;
    rangeLength = Math.min(rangeLength * 2, FORWARD_CHUNK_BYTES)
  ) {
    const start = Math.max(0, rangeEnd - rangeLength)
    const newlineIndex = (await readRange(file, start, rangeEnd - start)).lastIndexOf(NEWLINE)
    if (newlineIndex >= 0) return start + newlineIndex + 1
    rangeEnd = start
  }
  return 0
}

/** Returns the last complete line before `end`, in time independent of the file size. */
export async function readLastCompleteLine(file: DiskFile, end: number): Promise<Line | null> {
  const lineEnd = await findEndOfCompleteLines(file, end)
  if (lineEnd === 0) return null
  const start = await findEndOfCompleteLines(file, lineEnd - 1)
  return { bytes: await readRange(file, start, lineEnd - 1 - start), start }
}
