import { POLICY_LABELS } from '../labels.ts'
import { type Edit, type EditBase, findNewerRevision } from '../state/edit.ts'
import type { Editor } from '../state/editor.ts'
import { planRebase, type RebasePlan } from '../state/rebase.ts'
import { Button, Notice } from './basics.tsx'
import { ConflictList } from './conflict-list.tsx'

const formatRevisions = (first: number, last: number) =>
  first === last ? `revision ${first}` : `revisions ${first} to ${last}`

/** Returns what the rebase would do, and the label of its button. */
function describeRebase({ intent, openedRevision }: Edit, plan: RebasePlan | null, revision: number): [string, string] {
  if (intent.kind === 'rollback') {
    const newerRevisions = formatRevisions(openedRevision + 1, revision)
    return [
      `A rollback restores all of revision ${intent.target}, so it would now also undo ${newerRevisions}.`,
      `Also undo ${newerRevisions}`,
    ]
  }
  if (intent.kind === 'create' && plan?.intent.kind === 'update')
    return [
      `A policy ${plan.intent.base.id} exists. Merge your input into it, or choose another id.`,
      'Continue as an update',
    ]
  if (intent.kind === 'update' && plan?.intent.kind === 'create')
    return [`It no longer has the policy ${intent.base.id}.`, 'Continue as a new policy']
  return ['A rebase keeps both their changes and yours, entry by entry.', `Rebase on revision ${revision}`]
}

/** Explains why `edit` needs a rebase, asks about each conflict, and offers the rebase. */
export function RebaseNotice({ editor, edit, editBase }: { editor: Editor; edit: Edit; editBase: EditBase | null }) {
  const { intent, openedRevision, pinnedRevision } = edit
  const plan = editBase && planRebase(edit, editBase)
  const newerRevision = findNewerRevision(edit, editBase)
  if (!plan && newerRevision === null)
    return (
      intent.kind === 'rollback' &&
      pinnedRevision !== openedRevision && (
        <Notice tone="warn" title={`This also undoes ${formatRevisions(openedRevision + 1, pinnedRevision)}.`}>
          That was saved after you chose this rollback.
        </Notice>
      )
    )
  const [explanation, buttonLabel] = describeRebase(edit, plan, newerRevision ?? pinnedRevision)
  const title =
    newerRevision === null
      ? 'This id is in use.'
      : `Revision ${newerRevision} was saved after this opened on revision ${pinnedRevision}.`
  return (
    <Notice tone="warn" title={title}>
      {explanation}
      <ConflictList
        conflicts={plan?.conflicts ?? []}
        choices={edit.choices}
        labels={POLICY_LABELS}
        onChoose={editor.chooseSides}
      />
      <div>
        <Button onClick={editor.rebase} disabled={edit.saving || !plan?.isResolved}>
          {buttonLabel}
        </Button>
      </div>
    </Notice>
  )
}
