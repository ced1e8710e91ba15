import type { Budget } from '../../protocol/budget.ts'
import { formatMoney } from '../../protocol/format.ts'
import { type Money, toMoney, toUsd } from '../../protocol/money.ts'
import type { Admission } from '../ledger/store.ts'
import { type Period, UNBOUNDED_PERIOD } from './period.ts'
import { parseCounterId, type Scope, type ScopeMatch, ScopeSet, toScope } from './scope.ts'

/** A scope with the strictest limits of the budgets that share it. Budgets that only warn set no limit. */
export interface LimitedScope extends Scope {
  budgets: readonly Budget[]
  /** The budget that sets `maxCost`. */
  costBudget: Budget | null
  maxCost: Money | null
  maxOpenRequests: number | null
  maxRequestsPerMinute: number | null
  hasLimit: boolean
  /** Whether a request could be counted differently on another account. */
  isAccountSpecific: boolean
}

export type BudgetRules = ScopeSet<LimitedScope>

type LimitField = 'limit_usd' | 'max_concurrent_requests' | 'max_requests_per_minute'

function toLimitedScope(scope: Scope, budgets: readonly Budget[]): LimitedScope {
  const findStrictest = (field: LimitField) =>
    budgets
      .filter((budget) => budget.action === 'refuse' && budget[field] !== null)
      .sort((left, right) => Number(left[field]) - Number(right[field]))[0] ?? null
  const costBudget = findStrictest('limit_usd')
  return {
    ...scope,
    budgets,
    costBudget,
    maxCost: costBudget && toMoney(Number(costBudget.limit_usd)),
    maxOpenRequests: findStrictest('max_concurrent_requests')?.max_concurrent_requests ?? null,
    maxRequestsPerMinute: findStrictest('max_requests_per_minute')?.max_requests_per_minute ?? null,
    hasLimit: budgets.some(({ action }) => action === 'refuse'),
    isAccountSpecific: scope.per === 'account' || scope.match.account_ids.length > 0,
  }
}

// Budgets are immutable, so each is hashed once instead of at every change of the operator state.
const scopeCache = new WeakMap<Budget, Scope>()

export const getBudgetScope = (budget: Budget): Scope => scopeCache.getOrInsertComputed(budget, toScope)

export function compileBudgets(budgets: Iterable<Budget>): BudgetRules {
  const groups = Map.groupBy(budgets, (budget) => getBudgetScope(budget).id)
  return new ScopeSet([...groups.values()].map((group) => toLimitedScope(getBudgetScope(group[0] as Budget), group)))
}

export type Exhaustion = Extract<Admission, { kind: 'exhausted' }>

/** Describes the exhausted or paused cost limit of `match` to the client. */
export function describeExhaustedBudget(
  { scope, period, counterId }: ScopeMatch<LimitedScope>,
  spent: Money,
): Exhaustion {
  const name = describeBudget(scope.costBudget as Budget, parseCounterId(counterId).key)
  const limit = formatMoney(toUsd(scope.maxCost ?? 0n))
  const message =
    scope.maxCost === 0n
      ? `${name} is paused: its limit is $0.`
      : `${name} has spent ${formatMoney(toUsd(spent))} of its ${limit} limit. ${describeReset(period)}`
  return { kind: 'exhausted', message, isAccountSpecific: scope.isAccountSpecific }
}

export const describeExhaustedKey = (maxCostUsd: number, spent: Money): Exhaustion => ({
  kind: 'exhausted',
  message: `This key has spent ${formatMoney(toUsd(spent))} of its ${formatMoney(maxCostUsd)} limit (max_cost_usd, or --max-cost). It does not reset.`,
  isAccountSpecific: false,
})

export const describeBudget = ({ id, per }: Budget, key: string): string =>
  `Budget ${id}${per ? ` for ${per} ${key}` : ''}`

export const describeReset = (period: Period): string =>
  period === UNBOUNDED_PERIOD ? 'It does not reset.' : `It resets at ${period.end.replace('.000Z', 'Z')}.`
