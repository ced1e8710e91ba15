import type { Budget } from '../../protocol/budget.ts'
import { parseCounterId, ScopeSet, toScope } from '../budgets/scope.ts'
import { BUDGET_DIMENSIONS } from './dimensions.ts'
import type { GroupFilter } from './spend-aggregator.ts'

const parseNumberedKey = (key: string | null | undefined): number | null =>
  key ? Number(key.slice(key.lastIndexOf('#') + 1)) : null

/** Selects the rows that `budget` matches, in any period. `perKey` restricts them to one value of its `per`. */
export function createBudgetFilter(budget: Budget, perKey: string | undefined): GroupFilter {
  const scopes = new ScopeSet([toScope({ ...budget, period: 'total' })])
  return {
    dimensions: [...BUDGET_DIMENSIONS, 'role', 'account', 'issue', 'pr'],
    matches(keys) {
      const [counterId] = scopes.getCounterIds({
        timestamp: '1970-01-01T00:00:00.000Z',
        repo: keys.canonicalRepo ?? null,
        repo_slug: keys.storedSlug ?? '',
        account_id: keys.account ?? undefined,
        model_requested: keys.requestedModel ?? null,
        principal: {
          id: keys.role ?? '',
          issue_number: parseNumberedKey(keys.issue),
          pr_number: parseNumberedKey(keys.pr),
        },
      })
      return counterId !== undefined && (perKey === undefined || parseCounterId(counterId).key === perKey)
    },
  }
}
