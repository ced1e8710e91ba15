import { expect, test } from 'vitest'
import { applyReceipt, receiptLine } from './receipt.ts'

const route = { model: 'glm-5.3', account: 'legacy-zai-harness', enforced: true, policyId: 'cheap' }
const receipt = {
  input_tokens: 12,
  output_tokens: 40,
  cache_read_input_tokens: 500,
  cache_creation_input_tokens: 1,
  total_cost_usd: 0.01234,
  estimated_cost_usd: 0,
  models: ['glm-5.3'],
  models_served: ['glm-5.3'],
  accounts: ['legacy-zai-harness'],
  upstream_errors: {},
  in_flight_requests: 0,
  aborted_by: null,
  refusals: {},
}

test('a receipt names the model, account, policy, tokens, cost and refusals', () => {
  expect(receiptLine({ route, receipt: { ...receipt, refusals: { 'model-not-bound': 2 } } })).toBe(
    'model glm-5.3 | account legacy-zai-harness | rule cheap | tokens 12 in, 40 out, 501 cache | cost $0.0123 | gateway refused 2 model-not-bound',
  )
})

const budgetRefusal = { refusals: { 'budget-exhausted': 1 } }

test.each([
  [{ estimated_cost_usd: 0.01 }, {}, 'cost $0.0123 ($0.0100 estimated)'],
  [{ estimated_cost_usd: 0.01234 }, {}, 'cost $0.0123 (estimated)'],
  [{ in_flight_requests: 1 }, {}, '| 1 open request not counted'],
  [{ models: ['glm-4', 'glm-5.3'], models_served: ['glm-4.1'] }, {}, 'model glm-5.3, glm-4 (served by glm-4.1) |'],
  [{ upstream_errors: { 429: 12, 529: 1 } }, {}, '| provider error 429 (12 times), 529 (1 time)'],
  [budgetRefusal, { maxCostUsd: 0.01 }, '| stopped at its cost limit of $0.0100'],
  [budgetRefusal, { maxCostUsd: 5 }, '| stopped by a budget'],
  [{ aborted_by: { actor: 'ana' } }, {}, '| stopped by ana'],
])('a receipt with %j on a route with %j says %s', (receiptFields, routeFields, expectedText) => {
  const result = { route: { ...route, ...routeFields }, receipt: { ...receipt, ...receiptFields } }
  expect(receiptLine(result)).toContain(expectedText)
})

test.each([
  [[], 'main', 'account main |'],
  [['backup'], 'backup', 'account backup |'],
  [['backup', 'main'], 'backup', 'account main, backup |'],
])('a key leased on main and served by %j has the account %s', (accounts, account, expectedText) => {
  const failoverReceipt = { ...receipt, accounts }
  const servedRoute = applyReceipt({ ...route, account: 'main' }, failoverReceipt)
  expect(servedRoute.account).toBe(account)
  expect(receiptLine({ route: servedRoute, receipt: failoverReceipt })).toContain(expectedText)
})

test('a missing receipt is not shown as a cost of zero', () => {
  expect(receiptLine({ route, receipt: null })).toMatch(/usage unknown$/)
})
