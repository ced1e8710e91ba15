import { expect, test } from 'vitest'
import { formatCount, formatExactMoney, formatMoney, formatPlural, parseUsd } from './format.ts'

test('thousands are grouped in the integer part only', () => {
  expect([0, 999, 1000, 1_234_567].map(formatCount)).toEqual(['0', '999', '1,000', '1,234,567'])
  expect(formatExactMoney(1234.56789)).toBe('$1,234.5679')
  expect([formatPlural(1, 'key'), formatPlural(2000, 'policy', 'policies')]).toEqual(['1 key', '2,000 policies'])
})

test('an amount below $0.10 has four decimal places', () => {
  expect([0, 0.00123, 0.1, -1500].map((usd) => formatMoney(usd))).toEqual(['$0.00', '$0.0012', '$0.10', '-$1,500.00'])
})

test('an amount may have a dollar sign and thousands separators, but no leading zero', () => {
  expect(['$1,500', '0', '0.25', '00', '1,5', '-1'].map(parseUsd)).toEqual([1500, 0, 0.25, null, null, null])
})
