// Ledger rows were priced as complete although their token counts omitted a compaction, an advisor or the entire
// prompt.
import { expect, test } from 'vitest'
import { AnthropicSummary } from '../src/gateway/apis/anthropic-summary.ts'
import { sumCounts } from '../src/gateway/proxy/request-cost.ts'

function parseStream(startUsage: object, endUsage: object): AnthropicSummary {
  const summary = new AnthropicSummary()
  summary.parseEvent('message_start', { message: { usage: startUsage } })
  summary.parseEvent('message_delta', { usage: { output_tokens: 40, ...endUsage } })
  return summary
}

const LARGE_ITERATION = { input_tokens: 150_000, output_tokens: 1 }

test.each([
  ['a tool loop, which the top-level counts include', [{ type: 'message', ...LARGE_ITERATION }], 10],
  ['a compaction', [{ type: 'compaction', ...LARGE_ITERATION }, { type: 'message' }], 150_010],
  ['an advisor', [{ type: 'advisor_message', ...LARGE_ITERATION }, { type: 'message' }], 150_010],
  ['a fallback', [{ type: 'message', model: 'first', ...LARGE_ITERATION }, { type: 'fallback_message' }], 150_010],
])('every billed token of %s is counted', (_, iterations, inputTokens) => {
  const items = parseStream({ input_tokens: 10 }, { iterations }).getUsageItems('served')
  expect(sumCounts(items).input_tokens).toBe(inputTokens)
})

test("a provider's placeholder input_tokens of 0 is not complete usage", () => {
  expect(parseStream({ input_tokens: 0 }, {}).hasAllUsage).toBe(false)
  expect(parseStream({ input_tokens: 0 }, { input_tokens: 0, cache_read_input_tokens: 900 }).hasAllUsage).toBe(true)
})
