import type { SnapshotState } from '../policy/schema.ts'
import { assessWorkspace, type WorkspaceState } from './assess.ts'
import { addScopeToHint, type MutationError } from './mutation-error.ts'

export interface Verification {
  /** Every record is intact and linked, and the snapshot is not ahead of them. */
  verified: boolean
  record_count: number
  /** The first record that is altered, unfinished or missing. */
  broken_at_seq: number | null
  /** Store this value externally to detect a complete rewrite of the audit log. */
  head_record_hash: string | null
  snapshot_state: SnapshotState
  revision: number
  /** A writer is active, or crashed and has not been recovered yet. */
  transaction_open: boolean
  /**
   * Every problem that blocks writes, including those of the snapshot and the journal. Empty in a healthy workspace.
   */
  problems: MutationError[]
}

export function buildVerification(observation: WorkspaceState, repo: string): Verification {
  const { audit, snapshot, journal } = observation
  const { problems } = assessWorkspace(observation)
  const verified = !problems.some(({ code }) => code === 'audit-chain-broken')
  return {
    verified,
    record_count: audit.lineEnds.length,
    broken_at_seq: verified ? null : audit.revisions.length,
    head_record_hash: audit.head?.record_hash ?? null,
    snapshot_state: snapshot.state,
    revision: snapshot.set.revision,
    transaction_open: journal !== 'none',
    problems: problems.map((problem) => addScopeToHint(problem, repo)),
  }
}
