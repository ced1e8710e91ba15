import type { BacktestResponse, MutationResponse, PreviewResponse } from '../../factory/api/wire.ts'
import type { ApiRequest, ConsolePorts, QueryParameters } from './api.ts'
import type { Draft } from './draft.ts'
import {
  buildMutation,
  type Edit,
  type EditBase,
  type EditIntent,
  getSaveBlocker,
  getTargetPolicyId,
  hasTypedChanges,
} from './edit.ts'
import { createLatestRequester } from './latest-requester.ts'
import type { ConflictChoices } from './merge.ts'
import type { Operator } from './operator.ts'
import { buildWorkspacePath, getRangeStartDate } from './queries.ts'
import { isUnconfirmedSaveApplied, planRebase } from './rebase.ts'
import { createStore } from './store.ts'

const PREVIEW_DEBOUNCE_MS = 200
/** A backtest reads the shadow log and the ledger, so it waits for a longer pause than a preview. */
const BACKTEST_DEBOUNCE_MS = 400
export const BACKTEST_DAYS = 30

export interface EditorState {
  /** Every unsaved edit, of any workspace, most recently opened first. */
  edits: readonly Edit[]
  /** The element of `edits` that the page shows. */
  edit: Edit | null
  /** The last save. `actor` is null if its response was lost and a poll confirmed it. */
  saved: { revision: number; actor: string | null } | null
}

export type Editor = ReturnType<typeof createEditor>

interface EditorDependencies {
  ports: ConsolePorts
  operator: Operator
  getEditBase(): EditBase | null
  /** Returns the displayed workspace and selected policy, or null while the editor's view is not displayed. */
  getLocation(): { repo: string; policyId: string | null } | null
  selectPolicy(policyId: string | null): void
  /** Called after every save attempt, because a rejected save also means that the displayed data may be stale. */
  onSaveAttempt(): void
}

/** State machine for policy edits: open, preview, rebase, save. It sends a mutation only when `save` is called. */
export function createEditor(dependencies: EditorDependencies) {
  const { ports, operator, getEditBase, getLocation, selectPolicy, onSaveAttempt } = dependencies
  const store = createStore<EditorState>({ edits: [], edit: null, saved: null })
  const requester = createLatestRequester<PreviewResponse & BacktestResponse>(ports)
  let visible = false
  let lastSerial = 0
  /** The edit whose preview is scheduled, in flight or displayed. */
  let previewedEdit: Edit | null = null

  /** Stores `edits`, selects the one to display, and requests its preview if that is outdated. */
  function setEdits(edits: readonly Edit[], saved = store.get().saved, previewDelayMs = 0) {
    const location = getLocation()
    const isDisplayed = ({ repo, intent }: Edit) =>
      repo === location?.repo && [null, getTargetPolicyId(intent)].includes(location.policyId)
    const displayed = edits.find(isDisplayed) ?? null
    const target = visible && getEditBase() ? displayed : null
    const isPreviewOutdated =
      target?.intent !== previewedEdit?.intent || target?.pinnedRevision !== previewedEdit?.pinnedRevision
    const edit = displayed && isPreviewOutdated ? invalidatePreview(displayed) : displayed
    const keptEdits = edits.flatMap((item) => {
      if (edit && item === displayed) return edit
      return item.saving || hasTypedChanges(item) ? item : []
    })
    previewedEdit = target
    store.set({ edits: keptEdits, edit, saved })
    if (isPreviewOutdated) requestPreview(target, previewDelayMs)
  }

  function updateEdit({ serial }: Edit, change: Partial<Edit>, previewDelayMs = 0) {
    const { edits, saved } = store.get()
    setEdits(
      edits.map((edit) => (edit.serial === serial ? { ...edit, ...change } : edit)),
      saved,
      previewDelayMs,
    )
  }

  function requestPreview(edit: Edit | null, delayMs: number) {
    if (!edit || !buildMutation(edit)) return requester.cancel()
    requester.scheduleRequest(delayMs, buildRequest('preview', edit), (result) => {
      const since = getRangeStartDate(BACKTEST_DAYS, ports.clock.nowMs())
      if (result.ok && result.data.writable && result.data.changes.length > 0)
        requester.scheduleRequest(BACKTEST_DEBOUNCE_MS, buildRequest('backtest', edit, { since }), (backtest) =>
          updateEdit(edit, { backtest }),
        )
      updateEdit(edit, { preview: { result, fresh: true } })
    })
  }

  const listOtherEdits = ({ serial }: Edit) => store.get().edits.filter((edit) => edit.serial !== serial)

  function resumeEdit(edit: Edit) {
    selectPolicy(getTargetPolicyId(edit.intent))
    setEdits([edit, ...listOtherEdits(edit)], null)
  }

  /** Opens `intent`, or resumes the unsaved draft of the same policy instead of replacing it. */
  function openEdit(intent: EditIntent) {
    const editBase = getEditBase()
    if (!editBase || store.get().edit?.saving) return
    const { repo, revision } = editBase
    const isSameTarget = (edit: Edit) =>
      edit.repo === repo && getTargetPolicyId(edit.intent) === getTargetPolicyId(intent) && hasTypedChanges(edit)
    resumeEdit(
      store.get().edits.find(isSameTarget) ?? {
        ...{ serial: ++lastSerial, repo, intent, openedRevision: revision, pinnedRevision: revision, choices: {} },
        ...{ preview: null, backtest: null, saving: false, failure: null, unconfirmedIntent: null },
      },
    )
  }

  function updateDraft(change: Partial<Draft>) {
    const { edit } = store.get()
    if (!edit || edit.saving || !('draft' in edit.intent)) return
    updateEdit(edit, { intent: { ...edit.intent, draft: { ...edit.intent.draft, ...change } } }, PREVIEW_DEBOUNCE_MS)
  }

  function chooseSides(choices: ConflictChoices) {
    const { edit } = store.get()
    if (edit) updateEdit(edit, { choices: { ...edit.choices, ...choices } })
  }

  function rebaseEdit() {
    const [{ edit }, editBase] = [store.get(), getEditBase()]
    const plan = edit && editBase && planRebase(edit, editBase)
    if (!plan?.isResolved || !edit || edit.saving || !editBase) return
    const reset = { choices: {}, failure: null, unconfirmedIntent: null }
    // The rebase can turn an update into a create, which is displayed under another selection.
    resumeEdit({ ...edit, ...reset, intent: plan.intent, pinnedRevision: editBase.revision })
  }

  async function saveEdit() {
    const { edit } = store.get()
    if (!edit || getSaveBlocker(edit, getEditBase()) || operator.get() !== 'held') return
    updateEdit(edit, { saving: true, failure: null })
    const result = await operator.sendWriteRequest<MutationResponse>(buildRequest('mutations', edit))
    if (result.ok) completeEdit(edit, result.data)
    else {
      const unconfirmedIntent = result.problem.kind === 'lost' ? edit.intent : edit.unconfirmedIntent
      updateEdit(edit, { saving: false, failure: result.problem, unconfirmedIntent })
    }
    onSaveAttempt()
  }

  function completeEdit(edit: Edit, saved: EditorState['saved']) {
    const isDisplayed = store.get().edit?.serial === edit.serial
    setEdits(listOtherEdits(edit), isDisplayed ? saved : null)
    if (isDisplayed) selectPolicy('draft' in edit.intent ? edit.intent.draft.id.trim() : getTargetPolicyId(edit.intent))
  }

  /** Call after a change of the page's visibility, its location or its edit base. */
  function syncEditor(nextVisible: boolean) {
    visible = nextVisible
    setEdits(store.get().edits)
    const [{ edit }, editBase] = [store.get(), getEditBase()]
    if (edit && editBase && edit.intent === edit.unconfirmedIntent && isUnconfirmedSaveApplied(edit, editBase))
      completeEdit(edit, { revision: editBase.revision, actor: null })
  }

  return {
    get: store.get,
    subscribe: store.subscribe,
    open: openEdit,
    resume: resumeEdit,
    updateDraft,
    chooseSides,
    rebase: rebaseEdit,
    save: saveEdit,
    syncEditor,
    getEditBase,
    discard: (edit: Edit) => setEdits(listOtherEdits(edit), null),
    clearSaved: () => store.set({ ...store.get(), saved: null }),
    refreshPreview() {
      previewedEdit = null
      setEdits(store.get().edits)
    },
  }
}

/** Keeps the previous preview on screen, marked as stale, unless the draft has become invalid. */
const invalidatePreview = (edit: Edit): Edit => ({
  ...edit,
  preview: buildMutation(edit) && edit.preview && { ...edit.preview, fresh: false },
  backtest: null,
})

const buildRequest = (
  route: 'preview' | 'backtest' | 'mutations',
  edit: Edit,
  query: QueryParameters = { brief: 1 },
): ApiRequest => ({
  method: 'POST',
  path: buildWorkspacePath(`policies/${route}`, edit.repo, query),
  body: buildMutation(edit),
})
