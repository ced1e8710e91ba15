import type {
  BacktestResponse,
  HistoryEntry,
  MutationBody,
  PoliciesResponse,
  PreviewResponse,
} from '../../factory/api/wire.ts'
import type { ApiProblem, ApiResult } from './api.ts'
import { type Draft, validateDraft } from './draft.ts'
import { areEqual, type ConflictChoices } from './merge.ts'

/** The requested operation. `base` is the policy at `pinnedRevision`. */
export type EditIntent =
  | { kind: 'create' | 'update'; draft: Draft; base: Draft }
  | { kind: 'disable'; id: string }
  | { kind: 'rollback'; target: number }

export interface Edit {
  /** Identifies the edit within its editor. */
  serial: number
  /** The workspace: a canonical repository, or `HOST_WORKSPACE`. */
  repo: string
  intent: EditIntent
  openedRevision: number
  /**
   * The revision that a save cites. Only a rebase changes it from `openedRevision`: a revision read at save time would
   * never conflict.
   */
  pinnedRevision: number
  choices: ConflictChoices
  /** The latest preview. `fresh` is true if it matches the current `intent`. */
  preview: { result: ApiResult<PreviewResponse>; fresh: boolean } | null
  /** The backtest of the current `intent`, once it has arrived. */
  backtest: ApiResult<BacktestResponse> | null
  saving: boolean
  /** The error of the last save, if it failed. */
  failure: ApiProblem | null
  /** The `intent` of a save that got no response, and may therefore have been applied. */
  unconfirmedIntent: EditIntent | null
}

/** The displayed policy set that an edit is based on. Available only while the latest poll succeeded. */
export interface EditBase
  extends Pick<PoliciesResponse, 'repo' | 'revision' | 'write_gate' | 'policies' | 'editable_policy_ids'> {
  /** The displayed page of the history, for a rollback. */
  records?: HistoryEntry[]
}

/** The reason why the Save button is disabled. */
export type SaveBlocker =
  'disconnected' | 'saving' | 'newer-revision' | 'incomplete' | 'checking' | 'refused' | 'unchanged' | 'gate-closed'

/** Returns the id of the stored policy that `intent` edits, or null. */
export function getTargetPolicyId(intent: EditIntent): string | null {
  if (intent.kind === 'disable') return intent.id
  return intent.kind === 'update' ? intent.base.id : null
}

/** Whether discarding `edit` would lose typed input. */
export const hasTypedChanges = ({ intent }: Edit): boolean => 'draft' in intent && !areEqual(intent.draft, intent.base)

/** Returns null while the draft is not a valid policy. */
export function buildMutation({ repo, intent, pinnedRevision: expected_revision }: Edit): MutationBody | null {
  if (intent.kind === 'disable') return { kind: 'disable', policy_id: intent.id, expected_revision }
  if (intent.kind === 'rollback') return { kind: 'rollback', target_revision: intent.target, expected_revision }
  const { policy } = validateDraft(intent, repo)
  return policy && { kind: intent.kind, policy, expected_revision }
}

/**
 * Returns the revision that superseded `pinnedRevision`, as reported by a poll, a failed save or a preview; otherwise
 * null.
 */
export function findNewerRevision(
  { pinnedRevision, failure, preview }: Edit,
  editBase: EditBase | null,
): number | null {
  const observedRevisions = [
    editBase?.revision,
    failure?.kind === 'refused' ? failure.actualRevision : null,
    preview?.fresh && preview.result.ok ? preview.result.data.refusal?.actual_revision : null,
  ]
  return observedRevisions.find((revision) => (revision ?? pinnedRevision) !== pinnedRevision) ?? null
}

export function getSaveBlocker(edit: Edit, editBase: EditBase | null): SaveBlocker | null {
  if (!editBase) return 'disconnected'
  if (edit.saving) return 'saving'
  if (findNewerRevision(edit, editBase) !== null) return 'newer-revision'
  if (!buildMutation(edit)) return 'incomplete'
  if (!edit.preview?.fresh) return 'checking'
  if (!edit.preview.result.ok || !edit.preview.result.data.writable) return 'refused'
  if (edit.preview.result.data.changes.length === 0) return 'unchanged'
  return editBase.write_gate === 'enabled' ? null : 'gate-closed'
}
