import type { BudgetView } from '../../protocol/budget.ts'
import { DIMENSION_NAMES, describeBudgetLimits, describeBudgetMatch } from '../../protocol/budget-format.ts'
import { formatMoney } from '../../protocol/format.ts'
import { ActionButton } from '../actions/action-button.tsx'
import { Button, Notice, Panel, StatList } from '../components/basics.tsx'
import { CumulativeChart } from '../components/chart.tsx'
import { GatewayQueryView } from '../components/query-view.tsx'
import { Link, useSession, useUrlState, useWriteGate } from '../components/session.tsx'
import { Table } from '../components/table.tsx'
import { formatDateTime } from '../format.ts'
import { getPausedRepository } from '../state/actions.ts'
import { getUsagePeriod, projectUsage, selectUsage } from '../state/budget-usage.ts'
import { BudgetStatusBadge, UsageBar, useKeyFormatter } from './budget-usage.tsx'
import { CloseDetailButton } from './traffic.tsx'

export function BudgetDetail({ budget, revision }: { budget: BudgetView; revision: number }) {
  const { queries, budgetEditor, getNowMs } = useSession()
  const usage = selectUsage(budget, useUrlState().filters.key)
  const formatKey = useKeyFormatter(budget)
  const nowMs = getNowMs()
  const toolbar = (
    <>
      <BudgetStatusBadge budget={budget} usage={usage} nowMs={nowMs} />
      <Button
        className="end"
        aria-keyshortcuts="e"
        disabled={useWriteGate() !== 'enabled'}
        onClick={() => budgetEditor.open(budget)}
      >
        Edit
      </Button>
      <ActionButton action={{ kind: 'remove-budget', budget, revision }}>
        {getPausedRepository(budget) ? 'Resume…' : 'Remove…'}
      </ActionButton>
      <CloseDetailButton />
    </>
  )
  return (
    <Panel isSidebar title={budget.id} toolbar={toolbar}>
      <div className="pad stack">
        <p>
          {describeBudgetLimits(budget)}, for {describeBudgetMatch(budget)}.
          {usage?.period_end &&
            budget.limit_usd !== 0 &&
            ` It resets at ${formatDateTime(usage.period_end).slice(0, 16)} UTC.`}
        </p>
        {budget.backfilling && (
          <Notice tone="neutral" title="Earlier requests are still being counted, so the spend may rise." />
        )}
        {usage?.key && <strong>{formatKey(usage.key)}</strong>}
        {usage && (
          <StatList
            entries={{
              Spent: formatMoney(usage.spent_usd),
              Reserved: [formatMoney(usage.reserved_usd), 'for requests in flight'],
              ...(usage.remaining_usd !== null && { Remaining: formatMoney(usage.remaining_usd) }),
            }}
          />
        )}
      </div>
      <GatewayQueryView query={queries.budgetSpend} resourceName="its daily spend">
        {(spend) => (
          <CumulativeChart
            spend={spend}
            period={getUsagePeriod(usage)}
            timeZone={budget.time_zone}
            limitUsd={budget.limit_usd}
            projectedUsd={projectUsage(budget, usage, nowMs)}
          />
        )}
      </GatewayQueryView>
      {budget.per && (
        <Table
          label={`Spend by ${DIMENSION_NAMES[budget.per]}`}
          rows={budget.usage}
          pageSize={20}
          getRowKey={({ key }) => String(key)}
          empty="Nothing has been spent in this period."
          columns={[
            {
              title: `Each ${DIMENSION_NAMES[budget.per]}`,
              renderCell: (entry) => (
                <Link
                  className="pick"
                  to={{ filters: { key: entry.key ?? '' } }}
                  aria-current={entry === usage || undefined}
                >
                  {formatKey(entry.key ?? '')}
                </Link>
              ),
            },
            {
              title: 'This period',
              width: 250,
              renderCell: (entry) => <UsageBar budget={budget} usage={entry} nowMs={nowMs} />,
            },
          ]}
        />
      )}
      {budget.usage_truncated && <footer className="muted">Only the costliest are listed.</footer>}
    </Panel>
  )
}
