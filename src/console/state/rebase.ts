import { mergeDraftVersions, normalizeDraft, toDraft, validateDraft } from './draft.ts'
import type { Edit, EditBase, EditIntent } from './edit.ts'
import { areEqual, type MergeConflict, mergeThreeWay } from './merge.ts'

export interface RebasePlan {
  /** The intent after the rebase. Its `kind` changes if the policy was concurrently created or removed. */
  intent: EditIntent
  conflicts: MergeConflict[]
  /** True if `edit.choices` decides every conflict. */
  isResolved: boolean
}

/** Plans to apply `edit` on top of `editBase`. Returns null if the edit needs no rebase. */
export function planRebase(edit: Edit, editBase: EditBase): RebasePlan | null {
  const { intent, choices } = edit
  const isStale = editBase.revision !== edit.pinnedRevision
  const planWithoutMerge = (next: EditIntent) => (isStale ? { intent: next, conflicts: [], isResolved: true } : null)
  if (!('draft' in intent)) return planWithoutMerge(intent)

  const local = normalizeDraft(intent)
  const stored = editBase.policies.find(({ id }) => id === local.id && editBase.editable_policy_ids.includes(id))
  if (!stored) return planWithoutMerge({ ...intent, kind: 'create' })
  if (!isStale && intent.kind === 'update') return null

  const remote = toDraft(stored)
  // If the stored policy is this edit's own unconfirmed save, the changes typed since then are all that is left.
  const isOwnSave = isUnconfirmedSaveApplied(edit, editBase)
  const base =
    isOwnSave && edit.unconfirmedIntent && 'draft' in edit.unconfirmedIntent
      ? normalizeDraft(edit.unconfirmedIntent)
      : intent.base
  const { merged, conflicts } = mergeThreeWay({ base, local, remote }, mergeDraftVersions, choices)
  return {
    intent: { kind: 'update', base: remote, draft: merged },
    conflicts,
    isResolved: conflicts.every(({ id }) => id in choices),
  }
}

/** Whether `editBase` contains the result of a save of `edit` whose response was lost. */
export function isUnconfirmedSaveApplied(edit: Edit, { revision, policies, records = [] }: EditBase): boolean {
  const { unconfirmedIntent: intent, pinnedRevision, repo } = edit
  if (!intent || revision === pinnedRevision) return false
  if (intent.kind === 'disable') return policies.some(({ id, enabled }) => id === intent.id && !enabled)
  if (intent.kind === 'rollback')
    return records.some(
      ({ payload }) =>
        payload.outcome === 'committed' &&
        payload.prior_revision === pinnedRevision &&
        payload.target_revision === intent.target,
    )
  const { policy } = validateDraft(intent, repo)
  return policies.some((stored) => areEqual(stored, policy))
}
