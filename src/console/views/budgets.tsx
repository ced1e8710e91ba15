import { useState } from 'react'
import type { BudgetsView, BudgetView } from '../../protocol/budget.ts'
import { describeBudgetLimits, describeBudgetMatch } from '../../protocol/budget-format.ts'
import { formatPlural } from '../../protocol/format.ts'
import { toRepositorySlug } from '../../protocol/repo.ts'
import { ActionButton } from '../actions/action-button.tsx'
import { Button, CellText, createTextFilter, EmptyState, Panel, SearchInput } from '../components/basics.tsx'
import { GatewayQueryView } from '../components/query-view.tsx'
import { SelectableItem, useRepositoryNames, useSession, useUrlState, useWriteGate } from '../components/session.tsx'
import { Table } from '../components/table.tsx'
import { GateNotice } from '../components/write-bar.tsx'
import { formatRelativeTime } from '../format.ts'
import { createPauseAction, getPausedRepository } from '../state/actions.ts'
import { filterBudgetsByRepository, filterUsageByRepository, getSpentShare } from '../state/budget-usage.ts'
import { BudgetDetail } from './budget-detail.tsx'
import { BudgetForm } from './budget-form.tsx'
import { BudgetStatusBadge, UsageBar, useKeyFormatter } from './budget-usage.tsx'
import { CloseDetailButton } from './traffic.tsx'

export function BudgetsPage() {
  const { queries } = useSession()
  const { repo, selection } = useUrlState()
  const gate = useWriteGate()
  return (
    <>
      <GatewayQueryView query={queries.budgets} resourceName="the budgets">
        {(view) => (
          <>
            <GateNotice gate={gate} />
            <div className={selection ? 'halves' : undefined}>
              <BudgetsPanel view={view} />
              {selection && (
                <GatewayQueryView query={queries.selectedBudget} resourceName="the budget">
                  {({ budgets: [budget], revision }) =>
                    budget ? (
                      <BudgetDetail budget={filterUsageByRepository(budget, repo)} revision={revision} />
                    ) : (
                      <Panel isSidebar title="Budget" toolbar={<CloseDetailButton />}>
                        <EmptyState>The gateway has no budget {selection}.</EmptyState>
                      </Panel>
                    )
                  }
                </GatewayQueryView>
              )}
            </div>
          </>
        )}
      </GatewayQueryView>
      <BudgetForm />
    </>
  )
}

/** Pauses or resumes the selected repository. With none selected, it offers a list of them. */
function PauseControl({ view }: { view: BudgetsView }) {
  const { actions } = useSession()
  const { repo } = useUrlState()
  const [names, gate] = [useRepositoryNames() ?? [], useWriteGate()]
  const pauses = new Map(view.budgets.map((budget) => [toRepositorySlug(getPausedRepository(budget) ?? ''), budget]))
  if (repo === null)
    return (
      <select
        aria-label="Pause a repository"
        value=""
        disabled={gate !== 'enabled'}
        onChange={({ target }) => actions.propose(createPauseAction(target.value, view))}
      >
        <option value="">Pause a repository…</option>
        {names.flatMap((name) => (pauses.has(toRepositorySlug(name)) ? [] : <option key={name}>{name}</option>))}
      </select>
    )
  const budget = pauses.get(toRepositorySlug(repo))
  if (budget)
    return (
      <ActionButton action={{ kind: 'remove-budget', budget, revision: view.revision }}>
        Resume repository…
      </ActionButton>
    )
  return (
    names.includes(repo) && (
      <ActionButton className="danger" action={createPauseAction(repo, view)}>
        Pause repository…
      </ActionButton>
    )
  )
}

export function TopKeyNote({ budget }: { budget: BudgetView }) {
  const key = budget.usage[0]?.key
  const formatKey = useKeyFormatter(budget)
  return key ? <small className="note">highest: {formatKey(key)}</small> : null
}

function BudgetsPanel({ view }: { view: BudgetsView }) {
  const { budgetEditor, getNowMs } = useSession()
  const { repo, selection } = useUrlState()
  const [filter, setFilter] = useState('')
  const matchesFilter = createTextFilter(filter)
  const budgets = filterBudgetsByRepository(view.budgets, repo)
  const nowMs = getNowMs()
  const toolbar = (
    <span className="end row">
      {budgets.length > 10 && <SearchInput label="Filter budgets" value={filter} onText={setFilter} />}
      <PauseControl view={view} />
      <Button
        className="primary"
        aria-keyshortcuts="n"
        disabled={useWriteGate() !== 'enabled'}
        onClick={() => budgetEditor.open(null, { repo_ids: repo ? [repo] : [] })}
      >
        New budget
      </Button>
    </span>
  )
  return (
    <Panel title={formatPlural(budgets.length, 'budget')} toolbar={toolbar}>
      <Table
        label="Budgets"
        rows={budgets.filter((budget) => !filter || matchesFilter(`${budget.id} ${describeBudgetMatch(budget)}`))}
        pageSize={25}
        getRowKey={({ id }) => id}
        revealKey={selection}
        empty={
          budgets.length > 0 ? 'No budget matches the filter.' : `No budget limits what ${repo ?? 'agents'} may spend.`
        }
        columns={[
          {
            title: 'Budget',
            getSortKey: ({ id }) => id,
            renderCell: (budget) => (
              <>
                <SelectableItem id={budget.id} title={budget.id}>
                  {budget.id}
                </SelectableItem>
                <small className="note">{describeBudgetLimits(budget)}</small>
              </>
            ),
          },
          {
            title: 'Applies to',
            visibleFrom: 'wide',
            renderCell: (budget) => <CellText text={describeBudgetMatch(budget)} />,
          },
          {
            title: 'This period',
            getSortKey: (budget) => -getSpentShare(budget),
            renderCell: (budget) => (
              <>
                <UsageBar budget={budget} usage={budget.usage[0]} nowMs={nowMs} />
                <TopKeyNote budget={budget} />
              </>
            ),
          },
          {
            title: 'State',
            width: 130,
            visibleFrom: 'medium',
            renderCell: (budget) => <BudgetStatusBadge budget={budget} usage={budget.usage[0]} nowMs={nowMs} />,
          },
          {
            title: 'Resets',
            kind: 'number',
            width: 100,
            visibleFrom: 'wide',
            renderCell: ({ usage: [usage], limit_usd }) =>
              usage?.period_end && limit_usd ? formatRelativeTime(usage.period_end, nowMs) : '–',
          },
        ]}
      />
    </Panel>
  )
}
