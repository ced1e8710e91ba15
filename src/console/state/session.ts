import type { RelayResponses } from '../../factory/api/wire.ts'
import { toRepositorySlug } from '../../protocol/repo.ts'
import { createActionControl } from './action-control.ts'
import { buildApiPath, type ConsolePorts, callApi } from './api.ts'
import { createBudgetEditor } from './budget-editor.ts'
import { getBudgetSpendPath } from './budget-usage.ts'
import { canRollBack } from './chain-status.ts'
import { type EditBase, hasTypedChanges } from './edit.ts'
import { createEditor } from './editor.ts'
import { createOperator } from './operator.ts'
import { getLiveData, getLiveGatewayData } from './polling-query.ts'
import { createQueries, getQueryPaths, getSpendParameters, type Queries, type QueryPaths } from './queries.ts'
import { syncSourceStates } from './source-sync.ts'
import { createStore } from './store.ts'
import { findSelectedTraffic, getDecisionPath, type SelectedTraffic } from './traffic.ts'
import { getPageKey, parseUrlState, type UrlState, updateUrlState } from './url-state.ts'

export type Session = ReturnType<typeof createSession>

/**
 * Creates the state of one console tab. The session owns `urlState` and keeps every query and editor in sync with it.
 */
export function createSession(ports: ConsolePorts, search: string) {
  const urlState = createStore(parseUrlState(search))
  const selectedTraffic = createStore<SelectedTraffic | null>(null)
  /** Freezes the lists of agents and requests, so that their rows stay in position. */
  const isPaused = createStore(false)
  /** Maps the cursor of each audit page reached through `showOlderPage` to that of the page it was reached from. */
  const newerCursors = new Map<number, number | null>()
  const queries = createQueries(ports)
  const operator = createOperator(ports)
  const writeDependencies = { ports, operator, onSaveAttempt: refreshQueries }
  const editor = createEditor({
    ...writeDependencies,
    getEditBase: () => (urlState.get().view === 'policies' ? getLiveData(queries.policies.get()) : null),
    getLocation: () => getEditorLocation('policies', urlState.get().selection),
    selectPolicy: (selection) => navigate({ selection }),
  })
  const rollback = createEditor({
    ...writeDependencies,
    getEditBase: getRollbackEditBase,
    getLocation: () => getEditorLocation('audit', null),
    selectPolicy: () => navigate({ selection: null, before: null }),
  })
  const budgetEditor = createBudgetEditor({
    ...writeDependencies,
    getBudgets: () => getLiveGatewayData(queries.budgets.get()),
    onSaved: (selection) => navigate({ view: 'budgets', selection }),
  })
  const actions = createActionControl(ports, operator, refreshQueries)
  let visible = false

  function getEditorLocation(view: UrlState['view'], policyId: string | null) {
    const repo = queries.policies.get().last?.data.repo
    return repo && urlState.get().view === view ? { repo, policyId } : null
  }

  // Use the audit query's revision: the two queries are polled independently, so either may be stale.
  function getRollbackEditBase(): EditBase | null {
    const [set, audit] = [getLiveData(queries.policies.get()), queries.audit.get()]
    if (!set || !audit.last || !canRollBack(audit)) return null
    return { ...set, revision: audit.last.data.revision, records: audit.last.data.records }
  }

  function syncQueries() {
    const location = urlState.get()
    selectedTraffic.set(findSelectedTraffic(queries, location, selectedTraffic.get()))
    const selectedBudget = queries.selectedBudget.get().last?.data.data?.budgets[0]
    const paths: QueryPaths = {
      ...getQueryPaths(location, ports.clock.nowMs()),
      decision: getDecisionPath(selectedTraffic.get()?.row),
      budgetSpend: getBudgetSpendPath(selectedBudget?.id === location.selection ? selectedBudget : undefined, location),
    }
    for (const [name, query] of Object.entries(queries)) {
      const isFrozen = isPaused.get() && (name === 'active' || name === 'recent')
      query.updatePolling(paths[name as keyof Queries] ?? null, visible && !isFrozen)
    }
  }

  function syncEditors() {
    for (const item of [editor, rollback]) item.syncEditor(visible)
  }

  /** Replaces a slug in the URL by the repository's name, so that the name is the only form that the views see. */
  function canonicalizeRepository() {
    const { repo } = urlState.get()
    const names = queries.canary.get().last?.data.repos?.map((item) => item.repo) ?? []
    const name = names.find((candidate) => toRepositorySlug(candidate) === repo)
    if (name) applyUrlState({ ...urlState.get(), repo: name })
  }

  function applyUrlState(next: UrlState) {
    const previous = urlState.get()
    urlState.set(next)
    if (getPageKey(next) !== getPageKey(previous)) {
      for (const item of [editor, rollback]) item.clearSaved()
      // The dialog of a write in flight stays open, to show its outcome.
      if (!actions.get().pending?.sending) actions.close()
      newerCursors.clear()
      isPaused.set(false)
    }
    // Both views share this query, so its data may be one poll interval old.
    if (previous.view === 'audit' && next.view === 'policies') queries.policies.refresh()
    syncQueries()
    syncEditors()
    canonicalizeRepository()
  }

  const navigate = (change: Partial<UrlState>) => applyUrlState(updateUrlState(urlState.get(), change))

  function refreshQueries() {
    isPaused.set(false)
    for (const query of Object.values(queries)) query.refresh()
  }

  for (const query of [queries.policies, queries.audit]) query.subscribe(syncEditors)
  // These determine the paths of other queries. The spend range also depends on the current date.
  const { active, recent, agentRequests, selectedBudget, spend } = queries
  for (const query of [active, recent, agentRequests, selectedBudget, spend])
    query.subscribe(() => query.get().status === 'live' && syncQueries())
  isPaused.subscribe(syncQueries)
  queries.canary.subscribe(canonicalizeRepository)
  queries.budgets.subscribe(budgetEditor.syncEditor)
  syncSourceStates(Object.values(queries))

  return {
    ...{ urlState, selectedTraffic, isPaused, queries, operator, editor, rollback, budgetEditor, actions },
    navigate,
    refreshQueries,
    getNowMs: () => ports.clock.nowMs(),
    hasUnsavedInput: () => editor.get().edits.some(hasTypedChanges) || budgetEditor.get()?.isModified === true,
    /** Reads the spend view's report with all of its groups. */
    readFullSpend: () =>
      callApi<RelayResponses['spend']>(ports, {
        path: buildApiPath('spend', getSpendParameters(urlState.get(), ports.clock.nowMs())),
      }),
    showOlderPage(before: number) {
      newerCursors.set(before, urlState.get().before)
      navigate({ before, selection: null })
    },
    /** Returns to the previous page. After a reload that is unknown, and `fallbackCursor` is used. */
    showNewerPage(fallbackCursor: number | null) {
      const before = newerCursors.get(urlState.get().before ?? -1)
      navigate({ before: before === undefined ? fallbackCursor : before, selection: null })
    },
    /** Applies `search` after the browser's Back or Forward navigation. */
    restoreUrlState: (search: string) => applyUrlState(parseUrlState(search)),
    /** Queries poll only while the page is visible. Hiding or leaving the page aborts every read request. */
    setVisible(nextVisible: boolean) {
      visible = nextVisible
      syncQueries()
      syncEditors()
    },
  }
}
