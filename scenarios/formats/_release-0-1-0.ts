import assert from 'node:assert/strict'
import type { LedgerRow } from '../../src/protocol/ledger.ts'
import type { MintV2Input, MintV2Response } from '../../src/protocol/mint.ts'
import type { Spend, SpendTotals } from '../../src/protocol/spend.ts'
import type { ActiveRoutesView } from '../../src/protocol/views.ts'
import { WORLD_START_MS } from '../../world/core/scheduler.ts'
import { readFixture } from '../../world/index.ts'

interface ExpectedRepo {
  revision: number
  content_hash: string
  /** Index N holds the hash of revision N + 1. */
  content_hashes: string[]
  policy_ids: string[]
  record_count: number
  head_record_hash: string
  shadow: { total: number; divergence: Record<string, number> }
}

interface ExpectedStore {
  keys: Array<{
    name: string
    key_id: string
    token: string
    provider: string
    model: string
    expires_at: string
    revoked: boolean
  }>
  attempts: Array<{
    request: MintV2Input
    key_id: string | null
    outcome: string
    reason: string
    mint_decision_id: string
  }>
  total_reported_by_0_1_0: SpendTotals
  row_count: number
  rows: Array<ReturnType<typeof summarizeRow>>
}

export interface GatewayUnderTest {
  getJson(path: string): Promise<unknown>
  mintKey(request: MintV2Input): Promise<MintV2Response>
  /** Resolves to the HTTP status code. */
  sendMessage(token: string, model: string): Promise<number>
  readLedger(): Promise<LedgerRow[]>
}

export const FIXTURE_DIRECTORY = 'formats/0.1.0'

export const EXPECTED: {
  clock_time: string
  data_root: { canary_repo: string; repos: Record<string, ExpectedRepo> }
  gateway_state: ExpectedStore
  postgres: ExpectedStore
} = JSON.parse(readFixture(`${FIXTURE_DIRECTORY}/expected.json`))

/** The `jumpClock` argument that sets a MockWorld host's clock to `clock_time`. */
export const CLOCK_OFFSET_MS = Date.parse(EXPECTED.clock_time) - WORLD_START_MS

// Excludes `cost_usd` and `unpriced`: they depend on how rows without a stored cost are totalled.
const COUNT_FIELDS = [
  'requests',
  'refused',
  'input_tokens',
  'output_tokens',
  'cache_read_input_tokens',
  'cache_creation_input_tokens',
] as const

function summarizeRow({ request_id, key_id, status, status_code, model_requested, principal, cost_usd }: LedgerRow) {
  const { issue_number, pr_number } = principal
  return { request_id, key_id, status, status_code, model_requested, issue_number, pr_number, cost_usd }
}

async function assertSpend(gateway: GatewayUnderTest, expected: ExpectedStore): Promise<void> {
  const spend = (await gateway.getJson('/control/v2/spend?by=model')) as Spend
  assert.equal(spend.unreadable_rows, 0, 'unreadable_rows')
  for (const field of COUNT_FIELDS) {
    assert.equal(spend.total[field], expected.total_reported_by_0_1_0[field], `total.${field}`)
  }

  // Every glm-5.2 row has a stored cost.
  const pricedRows = expected.rows.filter((row) => row.model_requested === 'glm-5.2')
  const storedCost = pricedRows.reduce((sum, row) => sum + Number(row.cost_usd), 0)
  const reportedCost = spend.groups.find(({ key }) => key === 'glm-5.2')?.cost_usd
  assert.equal(reportedCost?.toFixed(9), storedCost.toFixed(9), 'cost_usd of glm-5.2')

  // 0.1.0 had no rate for these models. Each row has 1,200 input, 340 output and 5,000 cache-read tokens, and 500 and
  // 300 tokens written to the five-minute and one-hour caches.
  for (const [model, rowCostUsd] of [
    ['claude-opus-5-6', 0.0175],
    ['claude-sonnet-5-6', 0.00875],
  ] as const) {
    const rows = expected.rows.filter((row) => row.model_requested === model)
    assert(rows.length > 0 && rows.every((row) => row.cost_usd === null), `${model} must be stored unpriced`)
    const group = spend.groups.find(({ key }) => key === model)
    assert.deepEqual([group?.unpriced, group?.cost_usd.toFixed(9)], [0, (rows.length * rowCostUsd).toFixed(9)], model)
  }
  // The 429 and the 500 cost nothing. The two broken streams are estimated.
  assert.equal(spend.total.unpriced, 2, 'total.unpriced')
  assert(spend.total.estimated_cost_usd > 0, 'total.estimated_cost_usd')
}

async function assertAttemptsReplay(gateway: GatewayUnderTest, expected: ExpectedStore): Promise<void> {
  for (const { request, ...recorded } of expected.attempts) {
    const { key_id, token, decision } = await gateway.mintKey(request)
    const { outcome, reason, mint_decision_id } = decision
    assert.deepEqual({ key_id, outcome, reason, mint_decision_id, token }, { ...recorded, token: null })
  }
}

/** Checks the spend, leases, attempts and ledger rows of a store, and sends one request with each key. */
export async function assertStoreOpens(gateway: GatewayUnderTest, expected: ExpectedStore): Promise<void> {
  await assertSpend(gateway, expected)

  const liveKeys = expected.keys.filter(({ revoked }) => !revoked)
  const { leases } = (await gateway.getJson('/control/v2/routes/active')) as ActiveRoutesView
  const indexExpiries = (keys: Array<{ key_id: string; expires_at: string }>) =>
    new Map(keys.map(({ key_id, expires_at }) => [key_id, expires_at]))
  assert.deepEqual(indexExpiries(leases), indexExpiries(liveKeys))

  await assertAttemptsReplay(gateway, expected)
  for (const { name, token, model, revoked } of expected.keys) {
    assert.equal(await gateway.sendMessage(token, model), revoked ? 401 : 200, `status code for key "${name}"`)
  }

  const rows = await gateway.readLedger()
  assert.deepEqual(rows.slice(0, expected.row_count).map(summarizeRow), expected.rows)
  assert.deepEqual(
    rows.slice(expected.row_count).map(({ key_id, upstream_provider }) => [key_id, upstream_provider]),
    liveKeys.map(({ key_id, provider }) => [key_id, provider]),
  )
}
