import assert from 'node:assert/strict'
import type { LedgerRow } from '../../src/protocol/ledger.ts'
import {
  buildErrorResponse,
  buildJsonResponse,
  buildMessageEvents,
  buildMessageResponse,
  EVENT_STREAM_HEADERS,
  getDefaultResponse,
  type MockResponse,
  type UpstreamRequest,
  type Usage,
} from '../../world/index.ts'
import { priceTokens } from '../../world/providers/bill.ts'

export const UPSTREAM_FAULTS = ['429', '529', 'reset', 'stall, then reset', 'late headers'] as const
export type UpstreamFault = (typeof UPSTREAM_FAULTS)[number]

const TOKEN_FIELDS = [
  'input_tokens',
  'output_tokens',
  'cache_read_input_tokens',
  'cache_creation_input_tokens',
] as const

const roundUsd = (usd: number | null | undefined) => usd && Number(usd.toFixed(9))

/** Asserts that `totals`, from a spend report or a receipt, is the sum of `rows`. */
export function assertTotals(totals: object, rows: readonly LedgerRow[], description: string): void {
  const sumRows = (getValue: (row: LedgerRow) => number | null) =>
    rows.reduce((sum, row) => sum + (getValue(row) ?? 0), 0)
  const expectedTotals = {
    requests: rows.length,
    ...Object.fromEntries(TOKEN_FIELDS.map((field) => [field, sumRows((row) => row[field])])),
    total_cost_usd: sumRows((row) => row.cost_usd ?? row.estimated_cost_usd),
  }
  for (const [field, expected] of Object.entries(expectedTotals)) {
    const actual = Reflect.get(totals, field)
    assert.equal(roundUsd(actual), roundUsd(expected), `${description} has ${field} ${actual}, the ledger ${expected}`)
  }
}

/** The swarm's provider. Each response has its own usage, which the ledger must reproduce. */
export class Meter {
  readonly #responses = new Map<string, { model: string; usage: Usage; fault: UpstreamFault | null }>()

  createResponse(request: UpstreamRequest, fault: UpstreamFault | null): MockResponse {
    if (!/\/v1\/messages(?:\?|$)/.test(request.url)) return applyFault(getDefaultResponse(request), fault)
    const sequence = this.#responses.size + 1
    const model = request.model ?? 'unknown'
    const usage = {
      input_tokens: 1000 + sequence,
      output_tokens: 100 + 3 * sequence,
      cache_read_input_tokens: (sequence % 2) * 700,
      cache_creation_input_tokens: (sequence % 3) * 40,
    }
    const requestId = `req_swarm_${sequence}`
    this.#responses.set(requestId, { model, usage, fault })
    const healthyResponse = request.stream
      ? { headers: EVENT_STREAM_HEADERS, body: buildMessageEvents(model, usage) }
      : buildJsonResponse(200, buildMessageResponse(model, usage))
    const response = applyFault(healthyResponse, fault)
    return { ...response, headers: { ...response.headers, 'request-id': requestId } }
  }

  checkRow(row: LedgerRow): void {
    assert.equal(row.cost_usd === null, row.estimated_cost_usd !== null, 'a row must have one cost, exact or estimated')
    if (row.status === 'refused') assert.equal(row.cost_usd, 0, 'a refused request has a cost')
    const response = this.#responses.get(row.upstream_request_id ?? '')
    if (!response || row.list_cost_usd !== undefined) return
    const { model, usage, fault } = response
    if (fault === '429' || fault === '529') assert.equal(row.cost_usd, 0, `a ${fault} response has a cost`)
    else if (fault?.endsWith('reset')) assert.equal(row.cost_usd, null, 'a truncated response has an exact cost')
    else if (row.cost_usd === null) assert.notEqual(row.status, 'completed', 'a completed request has no exact cost')
    else assertExactUsage(row, model, usage)
  }
}

export function assertExactUsage(row: LedgerRow, model: string, usage: Usage): void {
  for (const field of TOKEN_FIELDS) assert.equal(row[field], usage[field], `${field} differs from the response's`)
  const bill = priceTokens(model, {
    input: usage.input_tokens,
    output: usage.output_tokens,
    cacheRead: usage.cache_read_input_tokens,
    cacheWrite: usage.cache_creation_input_tokens,
  })
  if (bill !== null) assert.equal(roundUsd(row.cost_usd), roundUsd(bill), "cost_usd differs from the provider's bill")
}

function applyFault(response: MockResponse, fault: UpstreamFault | null): MockResponse {
  const firstHalf = response.body?.slice(0, response.body.length >> 1) ?? []
  switch (fault) {
    case '429':
      return buildJsonResponse(429, buildErrorResponse('rate_limit_error', 'Slow down'), { 'retry-after': '30' })
    case '529':
      return buildJsonResponse(529, buildErrorResponse('overloaded_error', 'Overloaded'))
    case 'reset':
      return { ...response, body: firstHalf, termination: 'reset' }
    case 'stall, then reset':
      return { ...response, body: [...firstHalf, 20_000], termination: 'reset' }
    case 'late headers':
      return { ...response, headersAfterMs: 700 }
    default:
      return response
  }
}
