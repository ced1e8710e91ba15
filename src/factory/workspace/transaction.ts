import { catchNotFound, replaceFile, withFile, writeAll } from '../../io/files.ts'
import type { Disk, DiskFile } from '../../ports.ts'
import { computeTaggedHash, toCanonicalJson } from '../../protocol/canonical.ts'
import type { PolicySet } from '../policy/schema.ts'
import type { RecoveryPlan, WorkspaceState } from './assess.ts'
import { type AuditScan, readAuditLine } from './audit-scan.ts'
import { sealRecord } from './chain.ts'
import type { JournalIntent } from './journal.ts'
import type { WorkspacePaths } from './paths.ts'
import type { Snapshot } from './read.ts'
import type { AuditPayload } from './record.ts'
import { serializeSnapshot } from './snapshot.ts'

export interface WorkspaceFiles {
  disk: Disk
  paths: WorkspacePaths
}

/**
 * Writes the journal, the snapshot and the audit record, syncing each before the next. Returns the record's `seq`. The
 * caller must hold the lock.
 */
export async function commitTransaction(
  files: WorkspaceFiles,
  audit: AuditScan,
  intent: JournalIntent,
  next: PolicySet,
): Promise<number> {
  const { disk, paths } = files
  const snapshotText = serializeSnapshot(next)
  const { record, line } = sealRecord(audit.head, buildCommittedPayload(intent, next, snapshotText))
  await replaceFile(disk, paths.journal, toCanonicalJson(intent))
  await replaceFile(disk, paths.snapshot, snapshotText)
  await withFile(disk, paths.audit, 'append', (file) => replaceTail(file, audit.verifiedBytes, line))
  if (audit.verifiedBytes === 0) await disk.syncDirectory(paths.directory)
  // The mutation is already durable. If the journal cannot be deleted, the next recovery deletes it.
  await deleteJournal(files).catch(() => {})
  return record.seq
}

/** Completes or aborts the transaction that a crashed or failed writer left open. The caller must hold the lock. */
export async function recoverTransaction(
  files: WorkspaceFiles,
  { audit, snapshot }: WorkspaceState,
  recovery: RecoveryPlan,
): Promise<void> {
  const { disk, paths } = files
  // A killed writer's data may be in the page cache only, and the snapshot must be durable before its audit record.
  for (const path of [paths.journal, paths.snapshot])
    await catchNotFound(withFile(disk, path, 'read', (file) => file.sync()))
  await disk.syncDirectory(paths.directory)

  await withFile(disk, paths.audit, 'append', async (file) => {
    if (recovery.record === 'earlier') return replaceTail(file, audit.verifiedBytes, '')
    if (recovery.record === 'missing')
      return replaceTail(
        file,
        audit.verifiedBytes,
        sealRecord(audit.head, buildRecoveredPayload(recovery, snapshot)).line,
      )
    // After a failed sync the kernel marks the pages clean, so the line must be rewritten to become durable.
    const line = await readAuditLine(file, audit, audit.revisions.length - 1)
    await replaceTail(file, audit.verifiedBytes - line.length, line)
  })
  await disk.syncDirectory(paths.directory)
  await deleteJournal(files)
}

/** Truncates `file` to `keepBytes`, appends `line`, and syncs. */
async function replaceTail(file: DiskFile, keepBytes: number, line: string | Uint8Array): Promise<void> {
  if ((await file.stat()).sizeBytes > keepBytes) {
    await file.truncate(keepBytes)
    await file.sync()
  }
  await writeAll(file, line)
  await file.sync()
}

async function deleteJournal({ disk, paths }: WorkspaceFiles): Promise<void> {
  await disk.unlink(paths.journal)
  await disk.syncDirectory(paths.directory)
}

type TimestampedAuditPayload = AuditPayload & { recorded_at: string }

const buildBasePayload = (intent: JournalIntent, { revision, content_hash }: PolicySet) => ({
  record_kind: 'policy-mutation' as const,
  mutation_id: intent.mutation_id,
  kind: intent.kind,
  repo: intent.repo,
  actor: intent.actor,
  recorded_at: intent.recorded_at,
  prior_revision: intent.prior_revision,
  prior_content_hash: intent.prior_content_hash,
  target_revision: intent.target_revision,
  new_revision: revision,
  new_content_hash: content_hash,
})

export const buildCommittedPayload = (
  intent: JournalIntent,
  set: PolicySet,
  snapshotText: string,
): TimestampedAuditPayload => ({
  ...buildBasePayload(intent, set),
  outcome: 'committed',
  recovered: false,
  diff: { added: intent.added, removed: intent.removed, changed: intent.changed },
  policies: [...set.policies],
  snapshot_file_hash: computeTaggedHash(snapshotText),
})

function buildRecoveredPayload({ intent, outcome }: RecoveryPlan, { set, state }: Snapshot): TimestampedAuditPayload {
  if (outcome === 'committed') return { ...buildCommittedPayload(intent, set, serializeSnapshot(set)), recovered: true }
  const diff = { added: [], removed: [], changed: [] }
  return { ...buildBasePayload(intent, set), outcome, recovered: true, diff, policies: [], snapshot_state: state }
}
