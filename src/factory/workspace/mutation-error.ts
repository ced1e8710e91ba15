import { getErrorCode } from '../../protocol/failure.ts'
import { redactValue } from '../../protocol/secrets.ts'
import type { PolicyIssue } from '../policy/validate.ts'
import { HOST_WORKSPACE } from './host-workspace.ts'
import type { Snapshot } from './read.ts'

const REPAIR_HINT = 'run `hfroute policy repair`'

const MUTATION_ERRORS = {
  'stale-revision': [409, 'review the changes, then retry the edit against the current revision'],
  'snapshot-corrupt': [
    409,
    `${REPAIR_HINT} to restore it from the history, or add --adopt to keep an edit made by hand`,
  ],
  'audit-chain-broken': [409, `${REPAIR_HINT}; add --adopt to keep the present policies.json`],
  'journal-unreadable': [409, REPAIR_HINT],
  'policy-already-exists': [409, 'update it, or choose another id'],
  'policy-not-found': [404, '`hfroute policy list` shows the ids'],
  'out-of-scope': [422, 'save a policy with a wider scope as a host policy: `hfroute policy apply --host FILE`'],
  'unknown-revision': [422, '`hfroute policy history` shows the revisions; 0 removes every policy of this repository'],
  'malformed-mutation': [
    422,
    'create and update take policy; apply, policies; disable, policy_id; rollback, target_revision',
  ],
  'credential-shaped-value': [422, 'a policy names accounts and models, never keys; if that was a real key, rotate it'],
  'validation-failed': [422, 'fix each of the issues'],
  'too-many-policies': [422, 'merge policies, or roll back to a smaller set'],
  'storage-unavailable': [503, 'check the data root for free space, permissions and a writer that has hung'],
} as const

export type MutationErrorCode = keyof typeof MUTATION_ERRORS

/** Why a mutation was rejected. All fields are redacted. */
export interface MutationError {
  code: MutationErrorCode
  detail: string
  hint: string
  /** The current revision, for `stale-revision`. */
  actual_revision: number | null
  issues: PolicyIssue[]
}

export const createMutationError = (
  code: MutationErrorCode,
  detail: string,
  overrides: Partial<MutationError> = {},
): MutationError =>
  redactValue({ code, detail, hint: MUTATION_ERRORS[code][1], actual_revision: null, issues: [], ...overrides })

/** Adds `--host` to the policy commands in the hint of `error` if `repo` is the host workspace. */
export const addScopeToHint = <Value extends { hint: string }>(error: Value, repo: string): Value =>
  repo === HOST_WORKSPACE
    ? { ...error, hint: error.hint.replace(/hfroute policy \w+(?! --host)\b/g, '$& --host') }
    : error

export const getHttpStatus = ({ code }: MutationError) => MUTATION_ERRORS[code][0]

export const isMutationError = (result: object): result is MutationError => 'code' in result

/** Converts a system `error` (such as `EIO`) to `storage-unavailable`. Returns null for any other error. */
export function toStorageError(error: unknown, consequence: string): MutationError | null {
  const code = getErrorCode(error)
  if (!/^E[A-Z]+$/.test(code)) return null
  const cause = code === 'ETIMEDOUT' ? 'another writer has held the lock for 10 s' : `the data root failed with ${code}`
  return createMutationError('storage-unavailable', `${cause}; ${consequence}`)
}

/** Returns why `snapshot`, of the workspace `name`, cannot be used, or null. */
export function getCorruptionError(snapshot: Snapshot, name: string): MutationError | null {
  if (snapshot.state !== 'corrupt') return null
  const storageError = toStorageError(snapshot.diskError, 'the policies cannot be read')
  const problem = `${name === HOST_WORKSPACE ? "the host's " : ''}${snapshot.problem}`
  return storageError ?? addScopeToHint(createMutationError('snapshot-corrupt', problem), name)
}
