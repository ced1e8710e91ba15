// A reference model of budget matching. It shares no code with the gateway, so that the two cannot share a bug.
import type { Budget } from '../../src/protocol/budget.ts'
import type { LedgerRow } from '../../src/protocol/ledger.ts'

const DAY_MS = 86_400_000

const dateFormats = new Map<string, Intl.DateTimeFormat>()

function matchesAny(patterns: readonly string[], ...names: string[]): boolean {
  const toRegExp = (pattern: string) =>
    new RegExp(
      `^${pattern
        .replace(/[.+^${}()|\\]/g, '\\$&')
        .replaceAll('*', '.*')
        .replaceAll('?', '.')
        .replaceAll('[!', '[^')}$`,
      'is',
    )
  return patterns.length === 0 || patterns.some((pattern) => names.some((name) => toRegExp(pattern).test(name.trim())))
}

function matchesRepository(patterns: readonly string[], { repo, repo_slug }: LedgerRow): boolean {
  const slugPatterns = repo
    ? patterns.filter((pattern) => !pattern.includes('/'))
    : patterns.map((pattern) => pattern.replaceAll('/', '-'))
  return matchesAny(patterns, repo ?? repo_slug) || (slugPatterns.length > 0 && matchesAny(slugPatterns, repo_slug))
}

const getAccountId = (row: LedgerRow): string => row.account_id ?? `legacy-${row.upstream_provider}`

/** Returns the `per` key under which `budget` counts `row`: '' for a shared limit, and null if it does not match. */
export function getBudgetKey({ match, per }: Budget, row: LedgerRow): string | null {
  const { principal, repo_slug } = row
  const isMatch =
    matchesRepository(match.repo_ids, row) &&
    matchesAny(match.principal_ids, principal.id) &&
    matchesAny(match.account_ids, getAccountId(row)) &&
    matchesAny(match.models, row.model_requested ?? row.model_served ?? '')
  const keys = {
    repo: repo_slug,
    principal: principal.id,
    account: getAccountId(row),
    issue: `${repo_slug}#${principal.issue_number ?? 'none'}`,
    pr: `${repo_slug}#${principal.pr_number ?? 'none'}`,
  }
  return isMatch ? (per ? keys[per] : '').trim().toLowerCase() : null
}

/** Returns a label that is equal for two times exactly if they are in the same period of `budget`. */
export function getPeriodLabel({ period, time_zone: timeZone }: Budget, timeMs: number): string {
  if (period === 'total') return ''
  const date = dateFormats
    .getOrInsertComputed(timeZone, () => new Intl.DateTimeFormat('sv', { timeZone }))
    .format(timeMs)
  if (period !== 'week') return period === 'day' ? date : date.slice(0, 7)
  // 1970-01-05, day 4, was a Monday.
  return String(Math.floor((Date.parse(date) / DAY_MS - 4) / 7))
}

/** Amounts are integers in units of 1e-10 USD. */
export const toUnits = (usd: number): number => Math.round(usd * 1e10)

export const getRowUnits = (row: LedgerRow): number => toUnits(row.cost_usd ?? row.estimated_cost_usd ?? 0)

export const sumUnits = (rows: readonly LedgerRow[]): number => rows.reduce((sum, row) => sum + getRowUnits(row), 0)
