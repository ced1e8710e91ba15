import { catchNotFound, readBytes, withFile } from '../../io/files.ts'
import { readLastCompleteLine } from '../../io/lines.ts'
import type { Disk, DiskFile } from '../../ports.ts'
import { computeTaggedHash } from '../../protocol/canonical.ts'
import { getErrorCode } from '../../protocol/failure.ts'
import { redactText } from '../../protocol/secrets.ts'
import type { PolicySet } from '../policy/schema.ts'
import { getWorkspacePaths } from './paths.ts'
import { type AuditPayload, parsePartialAuditRecord } from './record.ts'
import { createPolicySet, type ParsedSnapshot, parseSnapshot } from './snapshot.ts'
import { createStoredSet } from './stored-set.ts'

/** The policy set used for routing. Unless `state` is `ok`, `set` is empty and at revision 0. Treat it as read-only. */
export type Snapshot =
  | { state: 'absent'; set: PolicySet }
  /** `recorded` is false while the snapshot is ahead of the history. */
  | { state: 'ok'; set: PolicySet; recorded: boolean }
  /** If `diskError` is set, the state of the files is unknown, so no write may be based on this snapshot. */
  | { state: 'corrupt'; set: PolicySet; problem: string; diskError?: unknown }

/** The last intact committed record. `damaged`: there is none, but a corrupt line may have been one. */
type LastCommit = Omit<AuditPayload, 'policies'> | 'none' | 'damaged'

/**
 * Returns a function that reads the snapshot without locking and checks it against the last committed audit record. It
 * never throws: a disk error yields `corrupt`. Both files are read on every call, and reparsed only if their bytes
 * changed.
 */
export function createSnapshotReader(disk: Disk, dataRoot: string, repo: string): () => Promise<Snapshot> {
  const paths = getWorkspacePaths(dataRoot, repo)
  const parseAuditLine = memoizeLast(parsePartialAuditRecord)
  const parseSnapshotBytes = memoizeLast((bytes, commit: LastCommit): ParsedSnapshot => {
    // If `snapshot_file_hash` matches `bytes`, the schema and the content hash were already validated on write.
    if (typeof commit === 'string' || commit.snapshot_file_hash !== computeTaggedHash(bytes))
      return parseSnapshot(bytes)
    return { kind: 'intact', set: createStoredSet(bytes, commit.new_revision, commit.new_content_hash) }
  })

  async function findLastCommit(file: DiskFile): Promise<LastCommit> {
    let fallback: LastCommit = 'none'
    let line = await readLastCompleteLine(file, (await file.stat()).sizeBytes)
    for (; line; line = await readLastCompleteLine(file, line.start)) {
      const record = parseAuditLine(line.bytes)
      if (record?.payload.outcome === 'committed') return record.payload
      if (!record) fallback = 'damaged'
    }
    return fallback
  }

  return async () => {
    try {
      // Read the audit log first: a concurrent write then leaves the snapshot ahead (valid) rather than behind
      // (corrupt).
      const commit = (await catchNotFound(withFile(disk, paths.audit, 'read', findLastCommit))) ?? 'none'
      const bytes = await readBytes(disk, paths.snapshot)
      return classifySnapshot(bytes && parseSnapshotBytes(bytes, commit), commit)
    } catch (error) {
      return createCorruptSnapshot(`or its history cannot be read (${getErrorCode(error)})`, error)
    }
  }
}

function classifySnapshot(parsed: ParsedSnapshot | null, commit: LastCommit): Snapshot {
  if (!parsed)
    return commit === 'none' ? { state: 'absent', set: createPolicySet(0, []) } : createCorruptSnapshot('is missing')
  if (parsed.kind === 'damaged') return createCorruptSnapshot(parsed.reason)
  const { set } = parsed
  if (typeof commit === 'string') return { state: 'ok', set, recorded: set.revision === 0 && set.policies.length === 0 }
  if (set.revision > commit.new_revision) return { state: 'ok', set, recorded: false }
  if (set.revision < commit.new_revision)
    return createCorruptSnapshot(`is at revision ${set.revision}, behind the history at ${commit.new_revision}`)
  if (set.content_hash !== commit.new_content_hash)
    return createCorruptSnapshot(`differs from revision ${set.revision} in the history`)
  return { state: 'ok', set, recorded: true }
}

const createCorruptSnapshot = (reason: string, diskError?: unknown): Snapshot => ({
  state: 'corrupt',
  set: createPolicySet(0, []),
  problem: redactText(`policies.json ${reason}`),
  diskError,
})

/** Caches the last result of `compute`. The result must depend only on `bytes`; `hints` may only affect performance. */
function memoizeLast<Hints extends unknown[], Result>(compute: (bytes: Buffer, ...hints: Hints) => Result) {
  let last: { bytes: Buffer; result: Result } | undefined
  return (bytes: Buffer, ...hints: Hints): Result => {
    if (!last?.bytes.equals(bytes)) last = { bytes, result: compute(bytes, ...hints) }
    return last.result
  }
}
