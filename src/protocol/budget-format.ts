import type { Budget } from './budget.ts'
import { formatMoney, formatPlural } from './format.ts'

export const DIMENSION_NAMES = {
  repo: 'repository',
  principal: 'role',
  account: 'account',
  issue: 'issue',
  pr: 'pull request',
}

/** For example `$500.00 a month per repository`. */
export function describeBudgetLimits(budget: Budget): string {
  const { limit_usd, period, per, max_concurrent_requests: concurrency, max_requests_per_minute: rate } = budget
  const limits = [
    limit_usd !== null && `${formatMoney(limit_usd)} ${period === 'total' ? 'in total' : `a ${period}`}`,
    concurrency !== null && `${formatPlural(concurrency, 'request')} at once`,
    rate !== null && `${formatPlural(rate, 'request')} a minute`,
  ]
  const perSuffix = per ? ` per ${DIMENSION_NAMES[per]}` : ''
  return `${limits.filter(Boolean).join(' and ')}${perSuffix}${budget.action === 'warn' ? ' (warns only)' : ''}`
}

/** For example `repository acme/* and role planner or reviewer`. */
export function describeBudgetMatch({ match }: Pick<Budget, 'match'>): string {
  const patternsByName = {
    repository: match.repo_ids,
    role: match.principal_ids,
    account: match.account_ids,
    model: match.models,
  }
  const conditions = Object.entries(patternsByName).filter(([, patterns]) => patterns.length > 0)
  return conditions.map(([name, patterns]) => `${name} ${patterns.join(' or ')}`).join(' and ') || 'all requests'
}
