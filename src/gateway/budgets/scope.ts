import type { Budget, BudgetDimension } from '../../protocol/budget.ts'
import { computeSha256Hex } from '../../protocol/canonical.ts'
import type { LedgerPrincipal, LedgerRow } from '../../protocol/ledger.ts'
import { getLegacyAccountId } from '../../protocol/model.ts'
import { normalizeName } from '../../protocol/text.ts'
import { createMatcher, type MatchSubject } from './matcher.ts'
import { type Calendar, createCalendar, type Period } from './period.ts'

/**
 * The part of a budget that determines which spend it counts. Budgets with equal scopes share counters, so changing a
 * limit keeps the totals.
 */
export interface Scope extends Pick<Budget, 'match' | 'per' | 'period' | 'time_zone'> {
  id: string
}

/** The fields that select a row's counters. Rows from earlier versions lack the optional ones. */
export type ScopedRow = Pick<LedgerRow, 'timestamp' | 'repo_slug' | 'model_requested'> &
  Partial<Pick<LedgerRow, 'repo' | 'account_id' | 'upstream_provider' | 'model_served'>> & {
    principal: Pick<LedgerPrincipal, 'id'> & Partial<LedgerPrincipal>
  }

export interface ScopeMatch<Entry> {
  scope: Entry
  period: Period
  /** `<scope id>|<period start>|<per key>`. It identifies one total, and is stored. */
  counterId: string
}

/** The scope of the counters for `max_cost_usd`, which have one key per lease. */
export const KEY_SCOPE_ID = 'key'

const MAX_KEY_LENGTH = 200
const UNSTORABLE_CHARACTER_PATTERN = /[\0\p{Cs}]/gu

export function toScope({ match, per, period, time_zone }: Omit<Scope, 'id'>): Scope {
  const sortPatterns = (patterns: string[]) => [...new Set(patterns)].sort()
  const definition = {
    match: {
      repo_ids: sortPatterns(match.repo_ids),
      principal_ids: sortPatterns(match.principal_ids),
      account_ids: sortPatterns(match.account_ids),
      models: sortPatterns(match.models),
    },
    per,
    period,
    time_zone: period === 'total' ? 'UTC' : time_zone,
  }
  return { id: computeSha256Hex(JSON.stringify(definition)).slice(0, 16), ...definition }
}

export const getCounterPrefix = (scopeId: string, period: Period): string => `${scopeId}|${period.start}|`

export const getKeyCounterId = (keyId: string): string => `${KEY_SCOPE_ID}||${keyId}`

export const getScopeId = (counterId: string): string => counterId.slice(0, counterId.indexOf('|'))

export function parseCounterId(counterId: string): { scopeId: string; periodStart: string; key: string } {
  const [scopeId = '', periodStart = ''] = counterId.split('|', 2)
  return { scopeId, periodStart, key: counterId.slice(scopeId.length + periodStart.length + 2) }
}

const getAccountId = (row: ScopedRow): string =>
  row.account_id ?? getLegacyAccountId(row.upstream_provider ?? 'anthropic')

export const toMatchSubject = (row: ScopedRow): MatchSubject => ({
  repo: typeof row.repo === 'string' ? row.repo : null,
  repoSlug: row.repo_slug,
  principalId: row.principal.id,
  accountId: getAccountId(row),
  model: row.model_requested ?? row.model_served ?? '',
})

const KEY_GETTERS: Record<BudgetDimension, (row: ScopedRow) => string> = {
  repo: (row) => row.repo_slug,
  principal: (row) => row.principal.id,
  account: getAccountId,
  issue: (row) => `${row.repo_slug}#${row.principal.issue_number ?? 'none'}`,
  pr: (row) => `${row.repo_slug}#${row.principal.pr_number ?? 'none'}`,
}

/** Returns a key that PostgreSQL can store and index. */
function getPerKey(per: BudgetDimension | null, row: ScopedRow): string {
  if (per === null) return ''
  const key = normalizeName(KEY_GETTERS[per](row))
  const boundedKey = key.length <= MAX_KEY_LENGTH ? key : `${key.slice(0, 160)}…${computeSha256Hex(key).slice(0, 16)}`
  return boundedKey.replace(UNSTORABLE_CHARACTER_PATTERN, '\ufffd')
}

/** An immutable set of scopes that maps rows to counters. */
export class ScopeSet<Entry extends Scope = Scope> {
  readonly byId: ReadonlyMap<string, Entry>
  readonly matchSubject: (subject: MatchSubject) => readonly Entry[]
  readonly #calendars = new Map<Entry, Calendar>()

  constructor(scopes: readonly Entry[]) {
    this.byId = new Map(scopes.map((scope) => [scope.id, scope]))
    this.matchSubject = createMatcher(scopes)
    const sharedCalendars = new Map<string, Calendar>()
    for (const scope of scopes) {
      const createScopeCalendar = () => createCalendar(scope.period, scope.time_zone)
      this.#calendars.set(
        scope,
        sharedCalendars.getOrInsertComputed(`${scope.period} ${scope.time_zone}`, createScopeCalendar),
      )
    }
  }

  /** `scope` must be a member of this set. */
  getPeriod(scope: Entry, timestamp: string): Period {
    return (this.#calendars.get(scope) as Calendar)(timestamp)
  }

  matchRow(row: ScopedRow): ScopeMatch<Entry>[] {
    if (this.byId.size === 0) return []
    return this.matchSubject(toMatchSubject(row)).map((scope) => {
      const period = this.getPeriod(scope, row.timestamp)
      return { scope, period, counterId: getCounterPrefix(scope.id, period) + getPerKey(scope.per, row) }
    })
  }

  getCounterIds(row: ScopedRow): string[] {
    return this.matchRow(row).map(({ counterId }) => counterId)
  }
}
