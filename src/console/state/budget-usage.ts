import { formatIsoTime } from '../../io/time.ts'
import type { Budget, BudgetUsage, BudgetView } from '../../protocol/budget.ts'
import { matchesGlob } from '../../protocol/glob.ts'
import { toRepositorySlug } from '../../protocol/repo.ts'
import { buildApiPath } from './api.ts'
import type { UrlState } from './url-state.ts'

/** Before this share of a period has elapsed, one request can dominate the projection. */
const MIN_ELAPSED_SHARE = 0.03

export interface Period {
  startMs: number
  endMs: number
}

export type BudgetStatus = 'paused' | 'exhausted' | 'projected-over' | 'counting' | 'within-limit' | 'rates-only'

export function getUtcMonth(nowMs: number): Period {
  const now = new Date(nowMs)
  const getMonthStartMs = (offset: number) => Date.UTC(now.getUTCFullYear(), now.getUTCMonth() + offset)
  return { startMs: getMonthStartMs(0), endMs: getMonthStartMs(1) }
}

/** Returns null for the period `total`. */
export const getUsagePeriod = (usage: BudgetUsage | undefined): Period | null =>
  usage?.period_start && usage.period_end
    ? { startMs: Date.parse(usage.period_start), endMs: Date.parse(usage.period_end) }
    : null

/** Extrapolates `spentUsd` linearly to the end of `period`. Returns null without a period, or too early in it. */
export function projectSpend(spentUsd: number, period: Period | null, nowMs: number): number | null {
  const elapsedShare = period ? (nowMs - period.startMs) / (period.endMs - period.startMs) : 0
  return elapsedShare < MIN_ELAPSED_SHARE ? null : spentUsd / Math.min(elapsedShare, 1)
}

/**
 * Projects `usage` to the end of its period. Returns null if `budget` already refuses requests, and for an issue or a
 * pull request, whose spend ends with the work and not with the period.
 */
export function projectUsage(
  { per, action, limit_usd }: Budget,
  usage: BudgetUsage | undefined,
  nowMs: number,
): number | null {
  if (!usage || per === 'issue' || per === 'pr') return null
  const isRefusing = action === 'refuse' && limit_usd !== null && usage.spent_usd >= limit_usd
  return isRefusing ? null : projectSpend(usage.spent_usd, getUsagePeriod(usage), nowMs)
}

export function getBudgetStatus(budget: BudgetView, usage: BudgetUsage | undefined, nowMs: number): BudgetStatus {
  const { limit_usd, action, backfilling } = budget
  if (limit_usd === null) return 'rates-only'
  if (limit_usd === 0 && action === 'refuse') return 'paused'
  if ((usage?.spent_usd ?? 0) >= limit_usd) return 'exhausted'
  if ((projectUsage(budget, usage, nowMs) ?? 0) > limit_usd) return 'projected-over'
  return backfilling ? 'counting' : 'within-limit'
}

/** Returns the share of the limit that the costliest key has spent. A limit of 0 counts as fully spent. */
export function getSpentShare({ limit_usd, usage }: BudgetView): number {
  if (limit_usd === null) return 0
  return limit_usd === 0 ? 1 : (usage[0]?.spent_usd ?? 0) / limit_usd
}

/** Whether each key of `budget` is `slug` or `slug#number`. */
export const hasRepositoryKeys = ({ per }: Budget): boolean => per === 'repo' || per === 'issue' || per === 'pr'

/** Drops the usage of repositories other than `repo`, unless the list is truncated and has no key of `repo`. */
export function filterUsageByRepository(budget: BudgetView, repo: string | null): BudgetView {
  if (repo === null || !hasRepositoryKeys(budget)) return budget
  const slug = toRepositorySlug(repo)
  const usage = budget.usage.filter(({ key }) => key?.split('#')[0] === slug)
  return usage.length === 0 && budget.usage_truncated ? budget : { ...budget, usage }
}

/** Returns the `budgets` that can limit a request of `repo`, with its usage, or all of them if `repo` is null. */
export const filterBudgetsByRepository = (budgets: BudgetView[], repo: string | null): BudgetView[] =>
  budgets
    .filter(
      ({ match: { repo_ids } }) =>
        repo === null ||
        repo_ids.length === 0 ||
        repo_ids.some((pattern) => matchesGlob(pattern, repo) || matchesGlob(pattern, toRepositorySlug(repo))),
    )
    .map((budget) => filterUsageByRepository(budget, repo))

/** Returns the usage of `key`, or else that of the costliest key. */
export const selectUsage = ({ usage }: BudgetView, key: string | undefined): BudgetUsage | undefined =>
  usage.find((entry) => entry.key === key) ?? usage[0]

/** Returns the API path of the daily spend that counts towards the selected usage of `budget`. */
export function getBudgetSpendPath(budget: BudgetView | undefined, { repo, filters }: UrlState): string | undefined {
  const usage = budget && selectUsage(filterUsageByRepository(budget, repo), filters.key)
  if (!budget || !usage) return undefined
  const since = usage.period_start && formatIsoTime(Date.parse(usage.period_start))
  return buildApiPath('spend', { by: 'day', budget: budget.id, budget_key: usage.key, since })
}
