import { createHash, type Hash } from 'node:crypto'
import { catchNotFound, readRange, withFile } from '../../io/files.ts'
import { type Line, readLines } from '../../io/lines.ts'
import type { Disk, DiskFile, FileStat } from '../../ports.ts'
import { isSuccessor } from './chain.ts'
import { type AuditPayload, type AuditRecord, parseAuditRecord, parsePartialAuditRecord } from './record.ts'

const HASH_CHUNK_BYTES = 1024 * 1024

/** Index of the complete lines of the audit log. Stores offsets and revisions, never the records. */
interface AuditIndex {
  /** The end offset of each line, including its newline. */
  lineEnds: number[]
  /** For each verified record, the revision that it committed, or null if it is an abort. */
  revisions: Array<number | null>
  /** The last verified record. */
  head: (Pick<AuditRecord, 'seq' | 'record_hash'> & Pick<AuditPayload, 'mutation_id' | 'outcome'>) | null
  highestRevision: number
}

export interface AuditScan extends AuditIndex {
  /** Null if there is no file. */
  stat: FileStat | null
  /** The length of the verified prefix. */
  verifiedBytes: number
  /** The number of complete lines after the verified prefix. */
  corruptLineCount: number
  /** The file ends in an unfinished line. */
  torn: boolean
}

const EMPTY_INDEX: AuditIndex = { lineEnds: [], revisions: [], head: null, highestRevision: 0 }

export const getLineOffset = ({ lineEnds }: AuditIndex, seq: number): number => lineEnds[seq - 1] ?? 0

/**
 * Returns a function that verifies the entire audit log at `path`. A previously verified prefix is only rehashed, and
 * its result is reused if the digest is unchanged. File size and timestamps are never used to skip verification.
 */
export function createAuditScanner(disk: Disk, path: string): () => Promise<AuditScan> {
  let cached = { index: EMPTY_INDEX, digest: '' }

  async function scanFile(file: DiskFile): Promise<AuditScan> {
    const previous = cached
    const stat = await file.stat()
    const cachedBytes = previous.index.lineEnds.at(-1) ?? 0
    const prefix = cachedBytes <= stat.sizeBytes ? await hashPrefix(file, cachedBytes) : null
    const unchanged = prefix?.copy().digest('hex') === previous.digest
    const hash = prefix && unchanged ? prefix : createHash('sha256')
    const baseIndex = unchanged ? previous.index : EMPTY_INDEX
    const index = { ...baseIndex, lineEnds: [...baseIndex.lineEnds], revisions: [...baseIndex.revisions] }
    for await (const lines of readLines(file, unchanged ? cachedBytes : 0, stat.sizeBytes)) {
      for (const line of lines) {
        hash.update(line.bytes).update('\n')
        addLineToIndex(index, line)
      }
    }
    cached = { index, digest: hash.digest('hex') }
    return toAuditScan(index, stat)
  }

  return async () => (await catchNotFound(withFile(disk, path, 'read', scanFile))) ?? toAuditScan(EMPTY_INDEX, null)
}

async function hashPrefix(file: DiskFile, sizeBytes: number): Promise<Hash> {
  const hash = createHash('sha256')
  const chunk = Buffer.allocUnsafe(Math.min(HASH_CHUNK_BYTES, sizeBytes))
  for (let position = 0; position < sizeBytes; ) {
    const bytesRead = await file.read(chunk.subarray(0, sizeBytes - position), position)
    if (bytesRead === 0) break
    hash.update(chunk.subarray(0, bytesRead))
    position += bytesRead
  }
  return hash
}

function addLineToIndex(index: AuditIndex, { bytes, start }: Line): void {
  const isChainIntact = index.revisions.length === index.lineEnds.length
  index.lineEnds.push(start + bytes.length + 1)
  const record = isChainIntact && parsePartialAuditRecord(bytes)
  if (!record || !isSuccessor(index.head, record)) return
  const { mutation_id, outcome, new_revision } = record.payload
  index.head = { seq: record.seq, record_hash: record.record_hash, mutation_id, outcome }
  index.revisions.push(outcome === 'committed' ? new_revision : null)
  index.highestRevision = Math.max(index.highestRevision, new_revision)
}

const toAuditScan = (index: AuditIndex, stat: FileStat | null): AuditScan => ({
  ...index,
  stat,
  verifiedBytes: getLineOffset(index, index.revisions.length),
  corruptLineCount: index.lineEnds.length - index.revisions.length,
  torn: (stat?.sizeBytes ?? 0) > (index.lineEnds.at(-1) ?? 0),
})

/** Reads line `seq` of the audit log, including its newline. */
export function readAuditLine(file: DiskFile, scan: AuditScan, seq: number): Promise<Buffer> {
  const start = getLineOffset(scan, seq)
  return readRange(file, start, getLineOffset(scan, seq + 1) - start)
}

/** Reads record `seq`. Returns null if its hashes are invalid. */
export const readAuditRecord = async (file: DiskFile, scan: AuditScan, seq: number): Promise<AuditRecord | null> =>
  parseAuditRecord(await readAuditLine(file, scan, seq))
