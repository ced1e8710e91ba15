import type { Budget, BudgetsView } from '../../protocol/budget.ts'
import { type ApiProblem, buildApiPath, isOutcomeUnknown } from './api.ts'
import {
  type BudgetDraft,
  createEmptyBudgetDraft,
  mergeBudgetVersions,
  normalizeBudgetDraft,
  toBudgetDraft,
  validateBudgetDraft,
} from './budget-draft.ts'
import { areEqual, type ConflictChoices, mergeThreeWay } from './merge.ts'
import type { Operator } from './operator.ts'
import { createStore } from './store.ts'

export interface BudgetEdit {
  draft: BudgetDraft
  /** The stored budget that `draft` is based on; null for a new one. */
  base: BudgetDraft | null
  /** Whether closing the form would lose input. */
  isModified: boolean
  choices: ConflictChoices
  saving: boolean
  failure: ApiProblem | null
  /** The budget of a save that got no response, and may therefore have been applied. */
  unconfirmedBudget: Budget | null
}

function findStoredDraft({ draft }: BudgetEdit, { budgets }: BudgetsView): BudgetDraft | null {
  const stored = budgets.find(({ id }) => id === draft.id.trim())
  return stored ? toBudgetDraft(stored) : null
}

/** Plans to apply `edit` on top of the budget that `view` has under its id. Returns null if that is still its base. */
export function planBudgetRebase(edit: BudgetEdit, view: BudgetsView) {
  const remote = findStoredDraft(edit, view)
  if (areEqual(remote, edit.base)) return null
  if (!remote) return { base: null, draft: edit.draft, conflicts: [], isResolved: true }
  // A new budget shares no ancestor with the stored one, so every field in which they differ needs a choice. With the
  // defaults as the base, one side's period or repositories would replace the other's without a conflict.
  const versions = { base: edit.base ?? ({} as BudgetDraft), local: normalizeBudgetDraft(edit.draft), remote }
  const { merged, conflicts } = mergeThreeWay(versions, mergeBudgetVersions, edit.choices)
  return { base: remote, draft: merged, conflicts, isResolved: conflicts.every(({ id }) => id in edit.choices) }
}

function matchesStoredBudget(edit: BudgetEdit, view: BudgetsView): boolean {
  const { budget } = validateBudgetDraft(edit.draft)
  return budget !== null && areEqual(toBudgetDraft(budget), findStoredDraft(edit, view))
}

export const canSaveBudget = (edit: BudgetEdit, view: BudgetsView | null): boolean =>
  view !== null &&
  !edit.saving &&
  validateBudgetDraft(edit.draft).budget !== null &&
  planBudgetRebase(edit, view) === null &&
  !matchesStoredBudget(edit, view)

interface BudgetEditorDependencies {
  operator: Operator
  /** Returns null unless the latest poll succeeded. */
  getBudgets(): BudgetsView | null
  onSaved(budgetId: string): void
  onSaveAttempt(): void
}

/**
 * State machine for the budget form. All operator writes share one revision counter, so a save cites the newest polled
 * revision, and is possible only while that revision still has `base` as this budget.
 */
export function createBudgetEditor({ operator, getBudgets, onSaved, onSaveAttempt }: BudgetEditorDependencies) {
  const store = createStore<BudgetEdit | null>(null)

  function updateEdit(getChange: (edit: BudgetEdit) => Partial<BudgetEdit>) {
    const edit = store.get()
    if (edit) store.set({ ...edit, ...getChange(edit) })
  }

  function completeEdit({ draft }: BudgetEdit) {
    store.set(null)
    onSaved(draft.id.trim())
  }

  async function saveBudget() {
    const [edit, view] = [store.get(), getBudgets()]
    if (!edit || !canSaveBudget(edit, view) || operator.get() !== 'held') return
    updateEdit(() => ({ saving: true, failure: null }))
    const { budget } = validateBudgetDraft(edit.draft)
    const body = { ...budget, expected_revision: view?.revision }
    const result = await operator.sendWriteRequest({ method: 'PUT', path: buildApiPath(`budgets/${budget?.id}`), body })
    if (result.ok) completeEdit(edit)
    else {
      const unconfirmedBudget = isOutcomeUnknown(result.problem) ? budget : edit.unconfirmedBudget
      updateEdit(() => ({ saving: false, failure: result.problem, unconfirmedBudget }))
    }
    onSaveAttempt()
  }

  function rebaseEdit() {
    const [edit, view] = [store.get(), getBudgets()]
    const plan = edit && view && planBudgetRebase(edit, view)
    if (plan?.isResolved) updateEdit(() => ({ base: plan.base, draft: plan.draft, choices: {}, failure: null }))
  }

  /** If an unconfirmed save was applied, closes the form, or makes that save the base of the input typed since. */
  function syncEditor() {
    const [edit, view] = [store.get(), getBudgets()]
    if (!edit?.unconfirmedBudget || edit.saving || !view) return
    const base = findStoredDraft(edit, view)
    if (!areEqual(base, toBudgetDraft(edit.unconfirmedBudget))) return
    if (matchesStoredBudget(edit, view)) completeEdit(edit)
    else updateEdit(() => ({ base, failure: null, unconfirmedBudget: null }))
  }

  return {
    get: store.get,
    subscribe: store.subscribe,
    /** Opens the form for `budget`, or for a new budget that starts with `initialFields`. */
    open(budget: Budget | null, initialFields: Partial<BudgetDraft> = {}) {
      const base = budget && toBudgetDraft(budget)
      const draft = base ?? { ...createEmptyBudgetDraft(), ...initialFields }
      store.set({ draft, base, isModified: false, choices: {}, saving: false, failure: null, unconfirmedBudget: null })
    },
    updateDraft: (change: Partial<BudgetDraft>) =>
      updateEdit(({ draft }) => ({ draft: { ...draft, ...change }, isModified: true })),
    chooseSides: (sides: ConflictChoices) => updateEdit(({ choices }) => ({ choices: { ...choices, ...sides } })),
    rebase: rebaseEdit,
    save: saveBudget,
    close: () => store.set(null),
    /** Call after each poll. */
    syncEditor,
  }
}
