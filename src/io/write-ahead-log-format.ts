import { crc32 } from 'node:zlib'
import type { Disk } from '../ports.ts'
import { Failure } from '../protocol/failure.ts'
import { catchNotFound, withFile } from './files.ts'
import { readLines } from './lines.ts'

export interface LogFormat {
  /** `name` and `version` are stored in the first line. */
  name: string
  version: number
  /** Completes the error message `<path> is damaged at line N, so …`. */
  corruptionEffect: string
  corruptionHint: string
}

const HEADER_PATTERN = /^\{"format":"([\w-]+)","version":(\d+)\}$/

export const encodeHeader = ({ name, version }: LogFormat): Buffer =>
  Buffer.from(`${JSON.stringify({ format: name, version })}\n`)

const buildChecksumPrefix = (records: string | Buffer): string =>
  `{"crc32":"${crc32(records).toString(16).padStart(8, '0')}","records":`
const PREFIX_BYTES = buildChecksumPrefix('').length

/** Encodes `records` as one line, so that the commit is atomic. */
export function encodeCommit(records: readonly unknown[]): Buffer {
  const json = JSON.stringify(records)
  return Buffer.from(`${buildChecksumPrefix(json)}${json}}\n`)
}

function decodeCommit<LogRecord>(line: Buffer): LogRecord[] | null {
  const json = line.subarray(PREFIX_BYTES, -1)
  return line.toString('latin1', 0, PREFIX_BYTES) === buildChecksumPrefix(json) ? JSON.parse(json.toString()) : null
}

/**
 * Calls `applyRecord` for each record in the log at `path`, if it exists. Each commit is written only after the
 * previous one is synced, so a crash can tear only the last, which is then unterminated or contains NUL bytes and was
 * never acknowledged. Any other corruption may hide an acknowledged record, so it throws.
 */
export async function replayLog<LogRecord>(
  disk: Disk,
  path: string,
  format: LogFormat,
  applyRecord: (record: LogRecord) => void,
): Promise<void> {
  const createCorruptionError = (lineNumber: number) =>
    new Failure(
      'refused',
      `${path} is damaged at line ${lineNumber}, so ${format.corruptionEffect}`,
      format.corruptionHint,
    )
  const replay = withFile(disk, path, 'read', async (file) => {
    const { sizeBytes } = await file.stat()
    let lineNumber = 0
    for await (const lines of readLines(file, 0, sizeBytes)) {
      for (const { bytes, start } of lines) {
        lineNumber += 1
        const records = lineNumber === 1 ? readHeader(path, format, bytes) : decodeCommit<LogRecord>(bytes)
        const isLast = start + bytes.length + 1 === sizeBytes
        if (records) for (const record of records) applyRecord(record)
        else if (lineNumber === 1 || !isLast || !bytes.includes(0)) throw createCorruptionError(lineNumber)
      }
    }
    if (lineNumber === 0 && sizeBytes > 0) throw createCorruptionError(1)
  })
  await catchNotFound(replay)
}

function readHeader(path: string, format: LogFormat, line: Buffer): [] | null {
  const [, name, version] = HEADER_PATTERN.exec(line.toString()) ?? []
  if (name !== format.name) return null
  if (Number(version) <= format.version) return []
  const cause = `${path} has format version ${version}, and this release reads up to ${format.version}`
  throw new Failure('refused', cause, 'upgrade hfroute')
}
