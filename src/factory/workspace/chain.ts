import * as z from 'zod'
import { catchNotFound, withFile, writeAll } from '../../io/files.ts'
import { readLines } from '../../io/lines.ts'
import type { Disk, DiskFile } from '../../ports.ts'
import { computeTaggedHash, toCanonicalJson } from '../../protocol/canonical.ts'
import { redactValue } from '../../protocol/secrets.ts'

/** One line of a hash-linked file. The policy history and the shadow log share the format. */
export interface ChainRecord<Payload = Record<string, unknown>> {
  schema_version: 1
  seq: number
  recorded_at: string
  prev_hash: string
  payload_hash: string
  record_hash: string
  payload: Payload
}

/** What the next record links to. Null in an empty chain. */
export type ChainHead = Pick<ChainRecord, 'seq' | 'record_hash'> | null

const GENESIS_HASH = `sha256:${'0'.repeat(64)}`
const PAYLOAD_PREFIX = '{"payload":'
const PAYLOAD_SUFFIX = ',"payload_hash":"'

const recordSchema = z.strictObject({
  schema_version: z.literal(1),
  seq: z.int().min(0),
  recorded_at: z.string(),
  prev_hash: z.string(),
  payload_hash: z.string(),
  record_hash: z.string(),
  payload: z.looseObject({}),
})

const getNextLink = (head: ChainHead) => ({
  seq: head ? head.seq + 1 : 0,
  prev_hash: head?.record_hash ?? GENESIS_HASH,
})

const computeRecordHash = (seq: number, prevHash: string, payloadHash: string): string =>
  computeTaggedHash(`${seq}|${prevHash}|${payloadHash}`)

export function isSuccessor(head: ChainHead, record: ChainRecord<unknown>): boolean {
  const { seq, prev_hash } = getNextLink(head)
  return record.seq === seq && record.prev_hash === prev_hash
}

/** Builds the successor of `head` from the redacted payload. Returns the record and its newline-terminated line. */
export function sealRecord<Payload extends { recorded_at: string }>(
  head: ChainHead,
  unredacted: Payload,
): { record: ChainRecord<Payload>; line: string } {
  const payload = redactValue(unredacted)
  const payloadJson = toCanonicalJson(payload)
  const link = { ...getNextLink(head), payload_hash: computeTaggedHash(payloadJson) }
  const record_hash = computeRecordHash(link.seq, link.prev_hash, link.payload_hash)
  const envelope = { ...link, record_hash, recorded_at: payload.recorded_at, schema_version: 1 as const }
  // `payload` sorts first, so the line is canonical without serialising the payload twice.
  const line = `${PAYLOAD_PREFIX}${payloadJson},${toCanonicalJson(envelope).slice(1)}\n`
  return { record: { ...envelope, payload }, line }
}

/** Parses `line`. Returns null if its hashes are invalid. Its position in the chain is checked by `isSuccessor`. */
export function parseVerifiedRecord(line: Buffer): ChainRecord | null {
  const isPayloadValid = (record: ChainRecord) =>
    matchesStoredPayload(line, record) || computeTaggedHash(toCanonicalJson(record.payload)) === record.payload_hash
  return parseRecord(line.toString(), isPayloadValid)
}

/**
 * Like `parseVerifiedRecord`, but may skip parsing the bytes between `startMarker` and `endMarker`. They are still
 * hashed.
 */
export function parsePartialRecord(line: Buffer, startMarker: string, endMarker: string): ChainRecord | null {
  const skipStart = line.indexOf(startMarker) + startMarker.length
  const skipEnd = line.lastIndexOf(endMarker, line.lastIndexOf(PAYLOAD_SUFFIX))
  const rest = skipStart <= skipEnd ? line.toString('utf8', 0, skipStart) + line.toString('utf8', skipEnd) : ''
  return parseRecord(rest, (record) => matchesStoredPayload(line, record)) ?? parseVerifiedRecord(line)
}

function parseRecord(text: string, isPayloadValid: (record: ChainRecord) => boolean): ChainRecord | null {
  try {
    const record: ChainRecord = JSON.parse(text)
    const { seq, prev_hash, payload_hash, record_hash, recorded_at, payload } = recordSchema.parse(record)
    const isRecordHashValid = record_hash === computeRecordHash(seq, prev_hash, payload_hash)
    return isRecordHashValid && areTimestampsEqual(payload.recorded_at, recorded_at) && isPayloadValid(record)
      ? record
      : null
  } catch {
    return null
  }
}

/**
 * Only `payloadTime` is hashed. HydraFlow omits it in policy records, and elsewhere writes it with `Z` instead of
 * `+00:00`.
 */
const areTimestampsEqual = (payloadTime: unknown, envelopeTime: string): boolean =>
  payloadTime === undefined ||
  payloadTime === envelopeTime ||
  (envelopeTime.endsWith('+00:00') && Date.parse(`${payloadTime}`) === Date.parse(envelopeTime))

/** Hashes the payload bytes in `line` to avoid reserializing them. Valid only if no second payload follows. */
function matchesStoredPayload(line: Buffer, { payload_hash }: ChainRecord): boolean {
  const end = line.lastIndexOf(PAYLOAD_SUFFIX)
  return computeTaggedHash(line.subarray(PAYLOAD_PREFIX.length, end)) === payload_hash && !line.includes('{', end)
}

/** Appends `payload` to `file`, which must end with a complete line. The caller holds the lock and syncs the file. */
export async function appendRecord<Payload extends { recorded_at: string }>(
  file: DiskFile,
  head: ChainHead,
  payload: Payload,
): Promise<ChainRecord<Payload>> {
  const { record, line } = sealRecord(head, payload)
  await writeAll(file, line)
  return record
}

export interface ChainVerification {
  /** Every complete line is an intact record linked to its predecessor. */
  verified: boolean
  record_count: number
  broken_at_seq: number | null
  /** The file ends with an incomplete line, from an append that is in progress or was interrupted by a crash. */
  torn: boolean
}

/**
 * Verifies the file at `path`, which may be missing. Calls `onRecord` for every record with valid hashes, even after a
 * broken link.
 */
export async function verifyChain(
  disk: Disk,
  path: string,
  onRecord: (record: ChainRecord) => void = () => {},
): Promise<ChainVerification> {
  const verifyFile = async (file: DiskFile): Promise<ChainVerification> => {
    const { sizeBytes } = await file.stat()
    let head: ChainHead = null
    let brokenSeq: number | null = null
    let recordCount = 0
    let completeBytes = 0
    for await (const lines of readLines(file, 0, sizeBytes)) {
      for (const { bytes, start } of lines) {
        const record = parseVerifiedRecord(bytes)
        if (!record || !isSuccessor(head, record)) brokenSeq ??= recordCount
        if (record) onRecord(record)
        head = record
        recordCount += 1
        completeBytes = start + bytes.length + 1
      }
    }
    return {
      verified: brokenSeq === null,
      record_count: recordCount,
      broken_at_seq: brokenSeq,
      torn: completeBytes < sizeBytes,
    }
  }
  const result = await catchNotFound(withFile(disk, path, 'read', verifyFile))
  return result ?? { verified: true, record_count: 0, broken_at_seq: null, torn: false }
}
