import type { Budget, BudgetUsage, BudgetView } from '../../protocol/budget.ts'
import { toMoney, toUsd } from '../../protocol/money.ts'
import type { BudgetStore, CounterState } from '../ledger/store.ts'
import { type Period, UNBOUNDED_PERIOD } from './period.ts'
import { compileBudgets } from './rules.ts'
import { getCounterPrefix, parseCounterId } from './scope.ts'

function toUsage(
  { limit_usd, per }: Budget,
  period: Period,
  { counterId, spent, reserved }: CounterState,
): BudgetUsage {
  const isBounded = period !== UNBOUNDED_PERIOD
  return {
    key: per && parseCounterId(counterId).key,
    period_start: isBounded ? period.start : null,
    period_end: isBounded ? period.end : null,
    spent_usd: toUsd(spent),
    reserved_usd: toUsd(reserved),
    remaining_usd: limit_usd === null ? null : Math.max(0, toUsd(toMoney(limit_usd) - spent - reserved)),
  }
}

/** Returns `budgets` in order of id, each with up to `usageLimit` keys of the period that contains `timestamp`. */
export async function buildBudgetViews(
  store: BudgetStore,
  budgets: readonly Budget[],
  { timestamp, usageLimit }: { timestamp: string; usageLimit: number },
): Promise<BudgetView[]> {
  const rules = compileBudgets(budgets)
  const entries = [...rules.byId.values()].map((scope) => {
    const period = rules.getPeriod(scope, timestamp)
    return { scope, period, prefix: getCounterPrefix(scope.id, period), backfilling: !store.isBackfilled(scope.id) }
  })
  const queries = entries.map(({ prefix }) => ({ prefix, minSpent: 0n }))
  const counterLists = queries.length > 0 ? await store.listCounters(queries, usageLimit + 1) : []
  const views = entries.flatMap(({ scope, period, prefix, backfilling }, index) => {
    const counters = counterLists[index] ?? []
    if (scope.per === null && counters.length === 0) counters.push({ counterId: prefix, spent: 0n, reserved: 0n })
    return scope.budgets.map((budget) => ({
      ...budget,
      usage: counters.slice(0, usageLimit).map((counter) => toUsage(budget, period, counter)),
      usage_truncated: counters.length > usageLimit,
      backfilling,
    }))
  })
  return views.sort((left, right) => (left.id < right.id ? -1 : 1))
}
