import { expect, test } from 'vitest'
import { budgetSchema } from '../../protocol/budget.ts'
import { createPauseAction, getPausedRepository } from './actions.ts'
import { createEmptyBudgetDraft, toBudgetDraft, validateBudgetDraft } from './budget-draft.ts'
import { planBudgetRebase } from './budget-editor.ts'
import { filterBudgetsByRepository, getBudgetStatus, getUtcMonth, projectSpend } from './budget-usage.ts'

const buildBudget = (fields) => budgetSchema.parse({ id: 'a', limit_usd: 100, ...fields })
const APRIL = { period_start: '2027-04-01T00:00:00Z', period_end: '2027-05-01T00:00:00Z' }
const APRIL_11_MS = Date.parse('2027-04-11T00:00:00Z')

test('spend is projected linearly, but not from the first hours of a period', () => {
  const month = getUtcMonth(APRIL_11_MS)
  expect(projectSpend(10, month, APRIL_11_MS)).toBeCloseTo(30)
  expect([projectSpend(10, month, month.startMs + 3_600_000), projectSpend(10, null, APRIL_11_MS)]).toEqual([
    null,
    null,
  ])
})

test.each([
  [{}, 33, 'within-limit'],
  [{}, 34, 'projected-over'],
  [{ per: 'issue' }, 34, 'within-limit'],
  [{ per: 'pr' }, 34, 'within-limit'],
  [{}, 100, 'exhausted'],
  [{ limit_usd: 0 }, 0, 'paused'],
  [{ limit_usd: null, max_requests_per_minute: 5 }, 500, 'rates-only'],
])('a budget with %j that has spent %d is %s', (fields, spent_usd, expected) =>
  expect(getBudgetStatus(buildBudget(fields), { ...APRIL, spent_usd }, APRIL_11_MS)).toBe(expected),
)

test('a budget is not within its limit while earlier requests are being counted', () =>
  expect(getBudgetStatus({ ...buildBudget({}), backfilling: true }, undefined, APRIL_11_MS)).toBe('counting'))

test.each([
  ['repo', ['acme-api', 'acme-web'], false, ['acme-web']],
  ['issue', ['acme-web-2#1', 'acme-web#2'], false, ['acme-web#2']],
  ['repo', ['acme-api'], false, []],
  ['repo', ['acme-api'], true, ['acme-api']],
  ['principal', ['planner'], false, ['planner']],
])('per %s, the keys %j (truncated: %s) are filtered to %j for acme/web', (per, keys, usage_truncated, expected) => {
  const budget = { ...buildBudget({ per }), usage: keys.map((key) => ({ key })), usage_truncated }
  expect(filterBudgetsByRepository([budget], 'acme/web')[0].usage.map(({ key }) => key)).toEqual(expected)
})

test('a new budget conflicts with the stored one of its id even where one of them has the default value', () => {
  const draft = toBudgetDraft(buildBudget({ match: { repo_ids: ['a/b'] } }))
  const plan = planBudgetRebase({ draft, base: null, choices: {} }, { budgets: [buildBudget({ period: 'day' })] })
  expect(plan.conflicts.map(({ path }) => path)).toEqual([['period'], ['repo_ids']])
})

test('a pause never replaces another budget, and only a whole repository counts as paused', () => {
  expect(createPauseAction('a/b', { budgets: [{ id: 'pause-a-b' }], revision: 1 }).budgetId).toBe('pause-a-b-2')
  const matches = [{ repo_ids: ['a/b'] }, { repo_ids: ['a/*'] }, { repo_ids: ['a/b'], models: ['m'] }, {}]
  expect(matches.map((match) => getPausedRepository(buildBudget({ limit_usd: 0, match })))).toEqual([
    'a/b',
    null,
    null,
    null,
  ])
})

test.each([1e-7, 1500.25, 1e12])('a limit of %d round-trips through the form', (limit_usd) =>
  expect(validateBudgetDraft(toBudgetDraft(buildBudget({ limit_usd }))).budget).toEqual(buildBudget({ limit_usd })),
)

test.each([
  { limit_usd: '1,5' },
  { limit_usd: '-1' },
  { time_zone: 'Mars/Base' },
  { alert_percents: ['x'] },
  { max_concurrent_requests: '1.5' },
])('%j is reported at its field', (fields) => {
  const { budget, problems } = validateBudgetDraft({ ...createEmptyBudgetDraft(), id: 'a', limit_usd: '1', ...fields })
  expect([budget, Object.keys(problems)]).toEqual([null, Object.keys(fields)])
})
