import { basename } from 'node:path'
import { catchNotFound, readBytes, readRange, withFile, writeAll } from '../../io/files.ts'
import type { DiskFile } from '../../ports.ts'
import { redactValue } from '../../protocol/secrets.ts'
import type { WorkspaceState } from './assess.ts'
import { readAuditLine, readAuditRecord } from './audit-scan.ts'
import { diffPolicies, type PolicyChange, summarizeChanges } from './diff.ts'
import { buildJournalIntent, type MutationMetadata } from './journal.ts'
import { isRedacted } from './plan.ts'
import { parseAuditRecord } from './record.ts'
import { findHighestRevision, isCommitOfPolicySet, type RecoverableState, selectRepairPolicies } from './repair-plan.ts'
import { createPolicySet } from './snapshot.ts'
import { commitTransaction, type WorkspaceFiles } from './transaction.ts'

const COPY_CHUNK_BYTES = 1024 * 1024

/** The revision that a repair writes. */
export interface RepairAction {
  kind: 'restore' | 'adopt'
  revision: number
  content_hash: string
  policy_count: number
  /** Neither the snapshot nor the audit log had a readable set, so this revision is empty. */
  policies_lost: boolean
  /** Relative to the active policies or, if the snapshot is corrupt, to the last set in the audit log. */
  changes: PolicyChange[]
  /** Paths of the backups of the corrupt files. */
  set_aside: string[]
  /**
   * The number of lines from the first broken record onward. They remain in the backup, but are not rollback targets.
   */
  dropped_records: number
  /** Restored with a redaction mark where a secret was. */
  redacted_policy_ids: string[]
}

/**
 * Writes one new revision through the normal transaction, so that normal recovery handles a crash during repair.
 * Corrupt files are copied and then replaced; renaming them would briefly leave no active policy.
 */
export async function applyRepair(
  files: WorkspaceFiles,
  observation: WorkspaceState,
  metadata: MutationMetadata & Pick<RepairAction, 'kind'>,
  dryRun: boolean,
): Promise<RepairAction> {
  const { paths } = files
  const { audit, snapshot, journal } = observation
  const recoverableState = await readRecoverableState(files, observation)
  const selectedPolicies = selectRepairPolicies(observation, recoverableState, metadata.kind === 'adopt')
  const next = createPolicySet(recoverableState.highestRevision + 1, selectedPolicies ?? [])
  const { new_revision = 0, policies: recordedPolicies = [] } = recoverableState.lastCommit ?? {}
  const prior = {
    revision: new_revision,
    content_hash: recoverableState.lastCommit?.new_content_hash ?? createPolicySet(0, []).content_hash,
  }

  const keepsSnapshot =
    !recoverableState.snapshotBytes || (snapshot.state === 'ok' && snapshot.set.content_hash === next.content_hash)
  const corruptPaths = [
    ...(journal === 'none' ? [] : [paths.journal]),
    ...(keepsSnapshot ? [] : [paths.snapshot]),
    ...(audit.corruptLineCount > 0 || audit.torn ? [paths.audit] : []),
  ]
  const backupPaths: string[] = []
  for (const path of corruptPaths) backupPaths.push(await backUpFile(files, path, dryRun))

  const redactedPolicies = redactValue(next.policies)
  if (!dryRun) {
    await files.disk.syncDirectory(paths.directory)
    const diff = summarizeChanges(diffPolicies(recordedPolicies, redactedPolicies))
    await commitTransaction(files, audit, buildJournalIntent(metadata, prior, next, diff, audit.verifiedBytes), next)
  }
  return {
    kind: metadata.kind,
    revision: next.revision,
    content_hash: next.content_hash,
    policy_count: next.policies.length,
    policies_lost: selectedPolicies === null,
    changes: diffPolicies(
      snapshot.state === 'ok' ? redactValue(snapshot.set.policies) : recordedPolicies,
      redactedPolicies,
    ),
    set_aside: backupPaths,
    dropped_records: audit.corruptLineCount + Number(audit.torn),
    redacted_policy_ids: next.policies.filter(isRedacted).map(({ id }) => id),
  }
}

async function readRecoverableState(
  { disk, paths }: WorkspaceFiles,
  observation: WorkspaceState,
): Promise<RecoverableState> {
  const { audit } = observation
  let isSnapshotReferenced = false
  let lastCommit: RecoverableState['lastCommit'] = null
  let highestRevision = audit.highestRevision
  // If `bytes` has no readable revision, assume that it contained the next one.
  const updateHighestRevision = (bytes: Buffer) => {
    highestRevision = Math.max(highestRevision, findHighestRevision(bytes) ?? highestRevision + 1)
  }
  const scanCorruptLine = (line: Buffer) => {
    updateHighestRevision(line)
    isSnapshotReferenced ||= isCommitOfPolicySet(line, observation.snapshot.set)
  }
  const readHistory = async (file: DiskFile) => {
    const lastVerified = audit.revisions.findLastIndex((revision) => revision !== null)
    if (lastVerified >= 0) lastCommit = (await readAuditRecord(file, audit, lastVerified))?.payload ?? null
    for (let seq = audit.revisions.length; seq < audit.lineEnds.length; seq += 1) {
      const line = await readAuditLine(file, audit, seq)
      const payload = parseAuditRecord(line)?.payload
      if (payload?.outcome === 'committed') lastCommit = payload
      scanCorruptLine(line)
    }
    const completeBytes = audit.lineEnds.at(-1) ?? 0
    if (audit.torn) scanCorruptLine(await readRange(file, completeBytes, (audit.stat?.sizeBytes ?? 0) - completeBytes))
  }
  await catchNotFound(withFile(disk, paths.audit, 'read', readHistory))
  const snapshot = await readBytes(disk, paths.snapshot)
  const journal = await readBytes(disk, paths.journal)
  if (journal) updateHighestRevision(journal)
  if (snapshot) updateHighestRevision(snapshot)
  return { snapshotBytes: snapshot, lastCommit, isSnapshotReferenced, highestRevision }
}

/** Copies `path` to the first unused `<name>.damaged-<n>`, and returns the backup's path. */
async function backUpFile({ disk, paths }: WorkspaceFiles, path: string, dryRun: boolean): Promise<string> {
  const existingNames = new Set(await disk.list(paths.directory))
  let suffix = 1
  while (existingNames.has(`${basename(path)}.damaged-${suffix}`)) suffix += 1
  const backupPath = `${path}.damaged-${suffix}`
  const copyFile = async (source: DiskFile, destination: DiskFile) => {
    const { sizeBytes } = await source.stat()
    for (let offset = 0; offset < sizeBytes; offset += COPY_CHUNK_BYTES)
      await writeAll(destination, await readRange(source, offset, Math.min(COPY_CHUNK_BYTES, sizeBytes - offset)))
    await destination.sync()
  }
  if (!dryRun)
    await withFile(disk, path, 'read', (source) =>
      withFile(disk, backupPath, 'overwrite', (destination) => copyFile(source, destination)),
    )
  return backupPath
}
