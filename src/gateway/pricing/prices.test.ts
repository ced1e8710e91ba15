import { calcPrice, findProvider } from '@pydantic/genai-prices'
import * as fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { toMoney } from '../../protocol/money.ts'
import { createPriceTable } from './price-table.ts'
import { getRowCost, priceUsageItems } from './row-cost.ts'

const NOW_MS = Date.parse('2027-01-07T12:00:00Z')
const buildCounts = (input, output, cacheRead = 0, cacheWrite = 0, cacheWrite1h = 0) => ({
  input_tokens: input,
  output_tokens: output,
  cache_read_input_tokens: cacheRead,
  cache_creation_input_tokens: cacheWrite,
  cache_creation_1h_input_tokens: cacheWrite1h,
  web_search_requests: 0,
})
const COUNTS = buildCounts(1000, 200)
const builtInTable = createPriceTable()
const createTable = (overrides) => createPriceTable(new Map(Object.entries(overrides)))
const priceItem = (table, provider, item, timeMs = NOW_MS) => priceUsageItems(table, provider, [item], timeMs)
const expectCost = (usd, isExact = true) => ({ usd: expect.closeTo(usd, 10), isExact })

test('matches the total from calcPrice for every model, tier and date', async () => {
  const models = Object.entries({ anthropic: 'anthropic', 'zai-harness': 'zai', openai: 'openai' }).flatMap(
    ([provider, providerId]) =>
      findProvider({ providerId })
        .models.filter(({ id }) => providerId !== 'openai' || /^gpt-[56][\d.]*(?:-(?:sol|astra|mini|pro))?$/.test(id))
        .map(({ id }) => [provider, providerId, id]),
  )
  const counts = fc.array(fc.nat(90_000), { minLength: 5, maxLength: 5 })
  const time = fc.constantFrom(Date.parse('2026-01-01'), Date.parse('2026-08-22'), NOW_MS)
  await fc.assert(
    fc.property(fc.constantFrom(...models), counts, time, ([provider, providerId, model], tokenCounts, timeMs) => {
      const [input, output, cacheRead, write5m, cacheWrite1h] = tokenCounts
      const cacheWrite = write5m + cacheWrite1h
      const libraryUsage = {
        input_tokens: input + cacheRead + cacheWrite,
        output_tokens: output,
        cache_read_tokens: cacheRead,
        cache_write_tokens: cacheWrite,
        cache_write_1h_tokens: cacheWrite1h,
      }
      const expected = calcPrice(libraryUsage, model, { providerId, timestamp: new Date(timeMs) }).total_price
      const item = { ...buildCounts(input, output, cacheRead, cacheWrite, cacheWrite1h), model }
      expect(priceItem(builtInTable, provider, item, timeMs)).toEqual(expectCost(expected))
    }),
    { numRuns: 1000, seed: 1 },
  )
})

test.each([
  ['anthropic', { model: 'claude-opus-5-6' }, 0.008],
  ['anthropic', { model: 'Claude-Sonnet-5-6-20270101' }, 0.004],
  ['anthropic', { model: 'claude-fable-5-2', mode: 'fast' }, 0.032],
  ['anthropic', { model: 'claude-sonnet-4-6', inference_geo: 'us' }, 0.0066],
  ['anthropic', { model: 'claude-sonnet-4-6', inference_geo: 'us', web_search_requests: 3 }, 0.0366],
  ['zai-harness', { model: 'glm-4.7' }, 0.00104],
  ['openai', { model: 'gpt-5.5', mode: 'priority' }, 0.0275],
  ['openai', { model: 'gpt-5.5', mode: 'flex' }, 0.0055],
  ['openai', { model: 'gpt-6.2-sol', input_tokens: 300_000 }, 1.203],
])('prices %s %j at %d', (provider, item, usd) =>
  expect(priceItem(builtInTable, provider, { ...COUNTS, ...item })).toEqual(expectCost(usd)),
)

test.each([
  ['an unknown model', 'anthropic', { model: 'claude-unheard-of' }, 0.016],
  ["another provider's model", 'zai-harness', { model: 'claude-sonnet-4-6' }, 0.00228],
  ['a provider whose name contains a known one', 'my-openai-proxy', { model: 'gpt-5' }, 0.016],
  ['a mode with no rate', 'anthropic', { model: 'claude-sonnet-4-6', mode: 'fast' }, 0.016],
  ['a mode of a model that costs more than the fallback', 'openai', { model: 'gpt-5-pro', mode: 'priority' }, 0.039],
  ['a search with no rate', 'zai-harness', { model: 'glm-5.3', web_search_requests: 1 }, 0.01228],
])('estimates %s', (_, provider, item, usd) =>
  expect(priceItem(builtInTable, provider, { ...COUNTS, ...item })).toEqual(expectCost(usd, false)),
)

describe('an override', () => {
  test.each([
    ['claude-opus-4-8:fast', { input_mtok: 10, output_mtok: 50 }, { mode: 'fast', cache_read_input_tokens: 1e5 }, 0.12],
    ['claude-sonnet-4-6', { input_mtok: 1, output_mtok: 10 }, { web_search_requests: 1 }, 0.013],
    ['claude-sonnet-4-6', { output_mtok: 10 }, { cache_read_input_tokens: 10_000 }, 0.008],
    ['claude-sonnet-4-6', { input_mtok: 1 }, buildCounts(0, 0, 0, 1000, 1000), 0.002],
    ['new-model', { input_mtok: 1, output_mtok: 10 }, { cache_read_input_tokens: 1000 }, 0.004],
  ])('of %s with %j prices %j at %d', (id, rates, item, usd) => {
    const [model] = id.split(':')
    expect(priceItem(createTable({ [id]: rates }), 'anthropic', { ...COUNTS, model, ...item })).toEqual(expectCost(usd))
  })

  test('changes the fingerprint', () => {
    expect(createTable({ m: { input_mtok: 1 } }).fingerprint).not.toBe(builtInTable.fingerprint)
    expect(createTable({}).fingerprint).toBe(builtInTable.fingerprint)
  })
})

describe('a stored row', () => {
  const ROW = {
    ...COUNTS,
    timestamp: '2027-01-01T00:00:00.000Z',
    status: 'completed',
    status_code: 200,
    upstream_provider: 'anthropic',
    model_requested: 'claude-opus-5-6',
    model_served: null,
    usage_complete: true,
    cost_usd: null,
  }
  const INCOMPLETE = { usage_complete: false, status: 'upstream-error' }

  test.each([
    ['keeps its cost', { cost_usd: 0.5 }, 0.5, null],
    ['is priced once its rate is known', {}, 0.008, null],
    ['replaces an estimate that lacked only a rate', { estimated_cost_usd: 0.016 }, 0.008, null],
    ['is estimated while its rate is unknown', { model_served: 'claude-unheard-of' }, null, 0.016],
    ['costs 0 if it was refused', { ...INCOMPLETE, status: 'refused' }, 0, null],
    ['costs 0 with an error status', { ...INCOMPLETE, status_code: 529 }, 0, null],
    ['is estimated after a reset', { ...INCOMPLETE, status_code: 502, failure_reason: 'x' }, null, 0.008],
    ['is estimated after an abort', { ...INCOMPLETE, status: 'client-aborted', status_code: 499 }, null, 0.008],
    ['keeps the estimate of missing usage', { ...INCOMPLETE, estimated_cost_usd: 1 }, null, 1],
    ['is priced by its items', { usage_items: [{ ...COUNTS, model: 'claude-fable-5-2', mode: 'fast' }] }, 0.032, null],
  ])('%s', (_, fields, cost, estimatedCost) =>
    expect(getRowCost({ ...ROW, ...fields }, builtInTable)).toEqual({
      cost: cost === null ? null : toMoney(cost),
      estimatedCost: estimatedCost === null ? null : toMoney(estimatedCost),
    }),
  )
})
