import { expect, test } from 'vitest'
import { budgetSchema } from '../../protocol/budget.ts'
import { parseCounterId, ScopeSet, toScope } from './scope.ts'

const buildScope = (fields) => toScope(budgetSchema.parse({ id: 'a', limit_usd: 1, ...fields }))
const buildRow = (fields) => ({
  timestamp: '2030-01-01T00:00:00.000Z',
  repo: 'acme/api',
  repo_slug: 'acme-api',
  principal: { id: 'Planner', issue_number: 7, pr_number: null },
  account_id: 'main',
  model_requested: 'Claude-Opus-5-6',
  ...fields,
})
const getKeys = (budget, row = {}) =>
  new ScopeSet([buildScope(budget)]).getCounterIds(buildRow(row)).map((id) => parseCounterId(id).key)

test.each([
  [{ repo_ids: ['ACME/*'] }, {}, true],
  [{ repo_ids: ['https://github.com/acme/api.git'] }, {}, true],
  [{ repo_ids: ['acme-api'] }, {}, true],
  [{ repo_ids: ['acme/*'] }, { repo: null }, true],
  [{ repo_ids: ['acme/*'] }, { repo: 'acme-labs/api', repo_slug: 'acme-labs-api' }, false],
  [{ repo_ids: ['acme/ap'] }, {}, false],
  [{ principal_ids: ['planner'], models: ['claude-opus-*', 'glm*'] }, {}, true],
  [{ principal_ids: ['planner'], models: ['glm*'] }, {}, false],
  [{ account_ids: ['legacy-zai-*'] }, { account_id: undefined, upstream_provider: 'zai-harness' }, true],
])('%j on a row with %j matches: %s', (match, row, expected) => {
  expect(getKeys({ match }, row)).toHaveLength(Number(expected))
})

test.each([
  ['repo', 'acme-api'],
  ['principal', 'planner'],
  ['account', 'main'],
  ['issue', 'acme-api#7'],
  ['pr', 'acme-api#none'],
])('per %s has the key %s', (per, key) => {
  expect(getKeys({ per })).toEqual([key])
})

test('a per key is short, storable and distinct for any principal', () => {
  const keys = ['a|b', 'nul\0\ud800', `${'😀'.repeat(500)}1`, `${'😀'.repeat(500)}2`].flatMap((id) =>
    getKeys({ per: 'principal' }, { principal: { id } }),
  )
  expect(keys.slice(0, 2)).toEqual(['a|b', 'nul\ufffd\ufffd'])
  expect(new Set(keys).size).toBe(4)
  for (const key of keys) expect(key.isWellFormed() && key.length <= 200).toBe(true)
})

test('cached matches are not shared between subjects', () => {
  const scopes = new ScopeSet([buildScope({ match: { principal_ids: ['a'], models: ['b c'] } })])
  const countMatches = (id, model_requested) => scopes.matchRow(buildRow({ principal: { id }, model_requested })).length
  expect([countMatches('a', 'b c'), countMatches('a b', 'c'), countMatches('a', null)]).toEqual([1, 0, 0])
})

test('a scope is stored under an id that limits and pattern order do not change', () => {
  expect(buildScope({ limit_usd: 9, match: { models: ['b', 'a', 'a'] } }).id).toBe(
    buildScope({ match: { models: ['a', 'b'] } }).id,
  )
  expect(buildScope({}).id).toMatchInlineSnapshot(`"d4db46d9ca1d9d40"`)
})
