import { expect, test } from 'vitest'
import { parseUrlState, serializeUrlState, updateUrlState } from './url-state.ts'

const KEY_ID = '01JH0000000000000000000000'

test.each([
  ['', { view: 'overview', repo: null }],
  ['?repo=acme/widgets', { view: 'effective', repo: 'acme/widgets' }],
  ['?repo=acme/widgets&routingView=canary', { view: 'canary' }],
  ['?routingView=live&routingSelection=req', { view: 'live', selection: 'req' }],
  [`?routingView=accounts&routingSelection=${KEY_ID}`, { view: 'agents', selection: KEY_ID }],
  ['?routingView=accounts&routingSelection=zai-main', { view: 'accounts', selection: 'zai-main' }],
  ['?routingView=spend&routingSelection=policy&days=30', { view: 'spend', selection: 'policy', days: 30 }],
  ['?repo=a/b&routingView=audit&before=8', { view: 'audit', log: 'policies', before: 8 }],
])('the URL %j of version 0.1.0 keeps working', (search, expected) =>
  expect(parseUrlState(search)).toMatchObject(expected),
)

test.each([
  '?routingView=policies&scope=host&routingSelection=a&revision=3',
  '?routingView=audit&log=gateway&before=9',
  '?routingView=spend&days=month&role=planner&pr=7',
])('%s round-trips', (search) => expect(serializeUrlState(parseUrlState(search))).toBe(search))

test('choosing a repository keeps the grouping of the spend, and clears any other selection', () => {
  const chooseRepository = (search) => updateUrlState(parseUrlState(search), { repo: 'a/b' })
  expect(chooseRepository('?routingView=spend&routingSelection=role').selection).toBe('role')
  expect(chooseRepository('?routingView=policies&scope=host&routingSelection=a')).toMatchObject({
    selection: null,
    isHostScope: false,
  })
})
