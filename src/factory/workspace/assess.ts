import { type AuditScan, getLineOffset } from './audit-scan.ts'
import { isIntentApplied, type Journal, type JournalIntent } from './journal.ts'
import { createMutationError, type MutationError } from './mutation-error.ts'
import type { Snapshot } from './read.ts'

/** The state of the audit log, the snapshot and the journal. */
export interface WorkspaceState {
  audit: AuditScan
  snapshot: Snapshot
  journal: Journal
  /**
   * A writer was active during the read, which accounts for an incomplete line or a snapshot ahead of the audit log.
   */
  writerActive: boolean
}

/** How to close the open transaction. */
export interface RecoveryPlan {
  intent: JournalIntent
  outcome: 'committed' | 'aborted'
  /**
   * `present`: the record is the head of the audit log. `earlier`: likewise, but an earlier attempt with this id wrote
   * it.
   */
  record: 'missing' | 'present' | 'earlier'
}

export interface WorkspaceAssessment {
  /** Null if no transaction is open, or if it must stay open. */
  recovery: RecoveryPlan | null
  /** The problems that remain after recovery, in the order in which a write checks them. */
  problems: MutationError[]
}

/** Determines the recovery plan and the remaining problems. Pure, and shared by write, preview, history and repair. */
export function assessWorkspace({ audit, snapshot, journal, writerActive }: WorkspaceState): WorkspaceAssessment {
  const intent = typeof journal === 'object' ? journal : null
  const isApplied = intent !== null && snapshot.state === 'ok' && isIntentApplied(intent, snapshot.set)
  const corruption = describeChainCorruption(audit, intent, isApplied, writerActive)
  const isSnapshotAhead = snapshot.state === 'ok' && !snapshot.recorded && !isApplied && !writerActive

  const problems: MutationError[] = []
  if (journal === 'unreadable')
    problems.push(createMutationError('journal-unreadable', 'policy-journal.json cannot be parsed'))
  if (snapshot.state === 'corrupt') problems.push(createMutationError('snapshot-corrupt', snapshot.problem))
  if (corruption) problems.push(createMutationError('audit-chain-broken', `policy-audit.jsonl ${corruption}`))
  else if (isSnapshotAhead) {
    const detail = `policies.json is at revision ${snapshot.set.revision}, which the history does not record`
    problems.push(createMutationError('audit-chain-broken', detail))
  }

  // A corrupt snapshot does not show whether the mutation was applied, and a corrupt audit log cannot be appended to.
  const recoverable = intent && snapshot.state !== 'corrupt' && !corruption
  return { recovery: recoverable ? planRecovery(intent, isApplied, audit) : null, problems }
}

function describeChainCorruption(
  audit: AuditScan,
  intent: JournalIntent | null,
  isApplied: boolean,
  writerActive: boolean,
): string | null {
  const { verifiedBytes, corruptLineCount, torn, revisions } = audit
  const offset = intent?.audit_offset_bytes
  const isRepair = intent?.kind === 'restore' || intent?.kind === 'adopt'
  // Until a repair is applied, the corrupt tail is the only record of the used revision numbers, so it must be kept.
  const ownsTail = isRepair ? isApplied : intent !== null
  if (corruptLineCount > 0) {
    // After a power failure, the end of a line can persist while its middle is lost.
    const isOwnWrite = ownsTail && verifiedBytes === offset && (isRepair || (corruptLineCount === 1 && !torn))
    return isOwnWrite ? null : `is broken at record ${revisions.length}`
  }
  if (writerActive) return null
  if (verifiedBytes < (offset ?? 0)) return 'is shorter than when the open transaction began'
  return torn && !ownsTail ? `ends in an unfinished record ${revisions.length}` : null
}

function planRecovery(intent: JournalIntent, isApplied: boolean, audit: AuditScan): RecoveryPlan {
  const head = audit.head?.mutation_id === intent.mutation_id ? audit.head : null
  const outcome = isApplied || head?.outcome === 'committed' ? 'committed' : 'aborted'
  // `mutation_id` is not sufficient: if the clock has not advanced, an aborted mutation and its retry share it.
  if (head?.outcome !== outcome) return { intent, outcome, record: 'missing' }
  const isEarlierAttempt = getLineOffset(audit, head.seq) < (intent.audit_offset_bytes ?? 0)
  return { intent, outcome, record: isEarlierAttempt ? 'earlier' : 'present' }
}
