import { decodeText, parseJsonObject } from '../../io/document/document.ts'
import { validateDocument } from '../../io/document/validate.ts'
import { Failure } from '../../protocol/failure.ts'
import { describeIssue } from '../policy/messages.ts'
import type { PolicySet, RoutingPolicy } from '../policy/schema.ts'
import { validatePolicies } from '../policy/validate.ts'
import type { WorkspaceState } from './assess.ts'
import { applyPolicyDefaults } from './history.ts'
import { isIntentApplied } from './journal.ts'
import { checkSizeLimits } from './plan.ts'
import type { AuditPayload } from './record.ts'
import { snapshotSchema } from './snapshot.ts'

const SNAPSHOT_FILE_NAME = 'policies.json'

/** The data that can be recovered from a corrupt workspace. */
export interface RecoverableState {
  /** Null if there is no snapshot file. */
  snapshotBytes: Buffer | null
  /** The last committed record with valid hashes, even after a broken link. */
  lastCommit: AuditPayload | null
  /** A corrupt audit line still contains the snapshot's revision and content hash. */
  isSnapshotReferenced: boolean
  /** An upper bound on every revision that may have been active. */
  highestRevision: number
}

/**
 * Returns the policies for the repaired workspace, or null if neither the snapshot nor the audit log has a readable
 * set. Pure. Throws a `Failure` if the mode that `adopt` selects is not possible.
 */
export function selectRepairPolicies(
  { snapshot, journal }: WorkspaceState,
  recoverableState: RecoverableState,
  adopt: boolean,
): readonly RoutingPolicy[] | null {
  const { snapshotBytes, lastCommit } = recoverableState
  if (adopt) {
    // An active set is adopted without validation: once it is recorded, mutations can correct it.
    const policies = snapshot.state === 'ok' ? snapshot.set.policies : parseAdoptablePolicies(snapshotBytes)
    if (!(policies instanceof Failure)) return policies
    const alternativeHint = lastCommit ? ' (without --adopt, repair restores the file from the history)' : ''
    throw new Failure('refused', `nothing was adopted: ${policies.message}`, policies.hint + alternativeHint)
  }
  // If the snapshot is intact, prefer it to its audit record, which is redacted.
  const matchesJournal = typeof journal === 'object' && isIntentApplied(journal, snapshot.set)
  if (snapshot.state === 'ok' && (snapshot.recorded || matchesJournal || recoverableState.isSnapshotReferenced))
    return snapshot.set.policies
  if (lastCommit) return lastCommit.policies.map(applyPolicyDefaults)
  const filePolicies = parseSnapshotPolicies(snapshotBytes)
  if (filePolicies instanceof Failure) return snapshot.state === 'absent' ? [] : null
  if (filePolicies.length === 0) return []
  const hint = 'add --adopt to keep the policies in policies.json'
  throw new Failure('refused', 'the history has no revision to restore, and repairing would remove every policy', hint)
}

/**
 * Parses `bytes` as a user-edited file: comments are allowed, duplicate keys are rejected, and errors include the line.
 */
function parseSnapshotPolicies(bytes: Buffer | null): RoutingPolicy[] | Failure {
  if (!bytes) return new Failure('refused', `${SNAPSHOT_FILE_NAME} is missing`, 'restore the file')
  try {
    const document = parseJsonObject(SNAPSHOT_FILE_NAME, decodeText(SNAPSHOT_FILE_NAME, bytes), '{"policies": []}')
    return validateDocument(document, snapshotSchema).policies
  } catch (error) {
    if (error instanceof Failure) return error
    throw error
  }
}

function parseAdoptablePolicies(bytes: Buffer | null): RoutingPolicy[] | Failure {
  const policies = parseSnapshotPolicies(bytes)
  if (policies instanceof Failure) return policies
  const sizeError = checkSizeLimits(policies)
  if (sizeError)
    return new Failure('refused', `${SNAPSHOT_FILE_NAME} is too large; ${sizeError.detail}`, 'merge some policies')
  const [issue] = validatePolicies(policies)
  return issue
    ? new Failure('refused', `in ${SNAPSHOT_FILE_NAME}, policy ${describeIssue(issue)}`, 'correct the file')
    : policies
}

// At most 15 digits: a longer number is corruption, and incrementing it could exceed `Number.MAX_SAFE_INTEGER`.
const REVISION_FIELD_PATTERN = /"(?:new_|next_)?revision":\s*(\d{1,15})\b/g

/** Returns the highest revision number in `bytes`, which need not be valid JSON, or null if there is none. */
export function findHighestRevision(bytes: Buffer): number | null {
  let highest: number | null = null
  for (const [, digits] of bytes.toString('latin1').matchAll(REVISION_FIELD_PATTERN))
    highest = Math.max(highest ?? 0, Number(digits))
  return highest
}

/** Whether `line` commits the given set. These fields precede `policies`, so they survive most corruption. */
export const isCommitOfPolicySet = (line: Buffer, { revision, content_hash }: PolicySet): boolean =>
  line.includes(`"new_content_hash":"${content_hash}","new_revision":${revision},"outcome":"committed"`)
