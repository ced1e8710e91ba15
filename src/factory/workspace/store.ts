import { catchNotFound, ensureDirectory } from '../../io/files.ts'
import { acquireLock } from '../../io/lock.ts'
import type { Ports } from '../../ports.ts'
import { assessWorkspace, type WorkspaceState } from './assess.ts'
import { type AuditScan, createAuditScanner } from './audit-scan.ts'
import { readJournal } from './journal.ts'
import { getWorkspacePaths } from './paths.ts'
import { createSnapshotReader } from './read.ts'
import { createSingleFlight } from './single-flight.ts'
import { recoverTransaction } from './transaction.ts'

export const WRITE_LOCK_TIMEOUT_MS = 10_000
const READ_LOCK_TIMEOUT_MS = 2000

export type WorkspacePorts = Pick<Ports, 'disk' | 'locks' | 'clock'>
export type RecoveryOutcome = 'clean' | 'completed' | 'rolled-back' | 'still-open'

/** Opens the workspace files of `repo`, for concurrent readers and one exclusive writer. */
export function openStore(ports: WorkspacePorts, dataRoot: string, repo: string) {
  const { disk } = ports
  const paths = getWorkspacePaths(dataRoot, repo)
  const files = { disk, paths }
  const readSnapshot = createSnapshotReader(disk, dataRoot, repo)
  const scanAuditLog = createAuditScanner(disk, paths.audit)
  const scanAuditLogShared = createSingleFlight(scanAuditLog)

  async function readState(audit: AuditScan): Promise<WorkspaceState> {
    const snapshot = await readSnapshot()
    if (snapshot.state === 'corrupt' && snapshot.diskError) throw snapshot.diskError
    return { audit, snapshot, journal: await readJournal(disk, paths.journal), writerActive: false }
  }

  /** Takes no lock and creates no file. */
  async function readStateUnlocked(): Promise<WorkspaceState> {
    const observation = await readState(await scanAuditLogShared())
    // A write that finished after the scan leaves no journal, so detect it by the audit log's size and modification
    // time.
    const [statBefore, statAfter] = [observation.audit.stat, await catchNotFound(disk.stat(paths.audit))]
    return {
      ...observation,
      writerActive: statBefore?.sizeBytes !== statAfter?.sizeBytes || statBefore?.modifiedMs !== statAfter?.modifiedMs,
    }
  }

  /**
   * Like `readStateUnlocked`, but waits up to `READ_LOCK_TIMEOUT_MS` for a writer before reporting corruption or an
   * open transaction.
   */
  async function readConsistentState(): Promise<WorkspaceState> {
    const observation = await readStateUnlocked()
    if (observation.journal === 'none' && assessWorkspace(observation).problems.length === 0) return observation
    // A user with read-only access cannot acquire the lock.
    const lock = await acquireLock(ports, paths.lock, READ_LOCK_TIMEOUT_MS).catch(() => undefined)
    if (lock === undefined) return observation
    if (lock === null) return { ...(await readStateUnlocked()), writerActive: true }
    try {
      return await readState(await scanAuditLog())
    } finally {
      await lock.release()
    }
  }

  /**
   * Runs `callback` under the lock, after recovery. Rejects with `ETIMEDOUT` after `WRITE_LOCK_TIMEOUT_MS` without the
   * lock.
   */
  async function runWriteTransaction<Result>(
    callback: (observation: WorkspaceState, recovered: RecoveryOutcome) => Promise<Result>,
  ) {
    const lock = await acquireLock({ ...ports, locks: directoryCreatingLocks }, paths.lock, WRITE_LOCK_TIMEOUT_MS)
    if (!lock) throw Object.assign(new Error('another writer holds the lock'), { code: 'ETIMEDOUT', syscall: 'lock' })
    try {
      const observation = await readState(await scanAuditLog())
      const { recovery } = assessWorkspace(observation)
      if (!recovery) return await callback(observation, observation.journal === 'none' ? 'clean' : 'still-open')
      await recoverTransaction(files, observation, recovery)
      return await callback(
        await readState(await scanAuditLog()),
        recovery.outcome === 'committed' ? 'completed' : 'rolled-back',
      )
    } finally {
      // `callback` has already settled, and a failed close still releases the lock.
      await lock.release().catch(() => {})
    }
  }

  // Creates the directory at the head of the lock queue, not before enqueueing, so that writers stay in FIFO order.
  const directoryCreatingLocks: Ports['locks'] = {
    async tryAcquire(path) {
      if (!(await catchNotFound(disk.stat(paths.snapshot)))) await ensureDirectory(disk, paths.directory)
      return ports.locks.tryAcquire(path)
    },
  }

  return { files, readSnapshot, readStateUnlocked, readConsistentState, runWriteTransaction }
}
