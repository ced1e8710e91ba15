import type { BudgetView } from '../../protocol/budget.ts'
import { formatCount, formatMoney, formatPlural } from '../../protocol/format.ts'
import type { SpendResponse } from '../../protocol/spend.ts'
import { EmptyState, StatList } from '../components/basics.tsx'
import { CumulativeChart } from '../components/chart.tsx'
import { GatewayQueryView, QueryView } from '../components/query-view.tsx'
import { Link, useObservable, useSession, useUrlState } from '../components/session.tsx'
import { formatShortDate } from '../format.ts'
import { filterBudgetsByRepository, getSpentShare, getUtcMonth, projectSpend } from '../state/budget-usage.ts'
import { getLiveGatewayData } from '../state/polling-query.ts'
import { OVERVIEW_ROW_COUNT } from '../state/queries.ts'
import { ReloadErrorNotices } from './account-health.tsx'
import { BudgetStatusBadge, UsageBar } from './budget-usage.tsx'
import { TopKeyNote } from './budgets.tsx'
import { EnforcementProblems } from './enforcement.tsx'
import { AccountsCard, AgentsCard, Card, EnforcementCard } from './overview-cards.tsx'
import { DamagedWorkspacesNotice } from './workspaces.tsx'

export function OverviewPage() {
  const { queries } = useSession()
  const accounts = getLiveGatewayData(useObservable(queries.accounts))
  return (
    <QueryView query={queries.canary} resourceName="the overview">
      {() => (
        <>
          <DamagedWorkspacesNotice />
          <EnforcementProblems />
          {accounts && <ReloadErrorNotices view={accounts} />}
          <GatewayQueryView query={queries.budgets} resourceName="spend, agents or accounts">
            {({ budgets }) => <SpendPanels budgets={budgets} />}
          </GatewayQueryView>
          <div className="thirds">
            <AgentsCard />
            <AccountsCard />
            <EnforcementCard />
          </div>
        </>
      )}
    </QueryView>
  )
}

/** Returns the lowest limit that covers exactly the spend of `repo`, or all spend, in a UTC month. */
function findMonthlyLimit(budgets: BudgetView[], repo: string | null): number | null {
  const limits = budgets.flatMap(({ period, time_zone, per, limit_usd, match: { repo_ids, ...otherMatch } }) => {
    const isSameScope =
      repo === null
        ? per === null && repo_ids.length === 0
        : per === 'repo' || (per === null && String(repo_ids) === repo)
    const isComparable = period === 'month' && time_zone === 'UTC' && Object.values(otherMatch).flat().length === 0
    return isSameScope && isComparable && limit_usd ? limit_usd : []
  })
  return limits.length > 0 ? Math.min(...limits) : null
}

function SpendPanels({ budgets: allBudgets }: { budgets: BudgetView[] }) {
  const { queries, getNowMs } = useSession()
  const { repo } = useUrlState()
  const budgets = filterBudgetsByRepository(allBudgets, repo).sort(
    (left, right) => getSpentShare(right) - getSpentShare(left),
  )
  const nowMs = getNowMs()
  return (
    <div className="thirds lead-wide">
      <Card title="This month" to={{ view: 'spend', days: 'month' }} linkText="Spend">
        <GatewayQueryView query={queries.spend} resourceName="the spend">
          {(spend) => <MonthSpend spend={spend} limitUsd={findMonthlyLimit(budgets, repo)} />}
        </GatewayQueryView>
      </Card>
      <Card title="Closest to their limit" to={{ view: 'budgets' }} linkText={formatPlural(budgets.length, 'budget')}>
        {budgets.length === 0 && (
          <EmptyState>
            Nothing limits what agents may spend. <Link to={{ view: 'budgets' }}>Set a budget</Link>.
          </EmptyState>
        )}
        <ul className="entries">
          {budgets.slice(0, OVERVIEW_ROW_COUNT - 1).map((budget) => (
            <li key={budget.id}>
              <Link className="pick" to={{ view: 'budgets', selection: budget.id }}>
                {budget.id}
              </Link>
              <BudgetStatusBadge budget={budget} usage={budget.usage[0]} nowMs={nowMs} />
              <div className="full">
                <UsageBar budget={budget} usage={budget.usage[0]} nowMs={nowMs} />
                <TopKeyNote budget={budget} />
              </div>
            </li>
          ))}
        </ul>
      </Card>
    </div>
  )
}

function MonthSpend({ spend, limitUsd }: { spend: SpendResponse; limitUsd: number | null }) {
  const { total_cost_usd, estimated_cost_usd, requests, refused } = spend.total
  const nowMs = Date.parse(spend.as_of)
  const month = getUtcMonth(nowMs)
  const projectedUsd = projectSpend(total_cost_usd, month, nowMs)
  return (
    <>
      <div className="pad">
        <StatList
          entries={{
            Spent: [
              formatMoney(total_cost_usd),
              estimated_cost_usd > 0 && `${formatMoney(estimated_cost_usd)} of it estimated`,
            ],
            [`Projected by ${formatShortDate(month.endMs - 1)}`]:
              projectedUsd === null
                ? ['–', 'too early in the month']
                : [formatMoney(projectedUsd), 'at the rate so far'],
            Requests: [formatCount(requests), refused > 0 && `${formatCount(refused)} refused`],
          }}
        />
      </div>
      {requests === 0 ? (
        <EmptyState>No request has passed the gateway this month.</EmptyState>
      ) : (
        <CumulativeChart spend={spend} period={month} limitUsd={limitUsd} projectedUsd={projectedUsd} />
      )}
    </>
  )
}
