// A price override for `claude-haiku-4-5` was silently ignored, because the provider responds with a dated model id.
import { expect, test } from 'vitest'
import { createPriceTable } from '../src/gateway/pricing/price-table.ts'

test('an override covers the dated ids of its model, unless one has its own', () => {
  const inputRates = { 'claude-haiku-4-5': 7, 'claude-haiku-4-5:fast': 8, 'claude-haiku-4-5-20260101': 9 }
  const table = createPriceTable(new Map(Object.entries(inputRates).map(([id, input_mtok]) => [id, { input_mtok }])))
  const getInputRate = (model: string, mode = null) => table.getPrice('anthropic', model, mode, 0).input_mtok.rate

  expect(getInputRate('claude-haiku-4-5-20251001')).toBe(7)
  expect(getInputRate('claude-haiku-4-5-20251001', 'fast')).toBe(8)
  expect(getInputRate('claude-haiku-4-5-20260101')).toBe(9)
})
