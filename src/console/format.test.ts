import { expect, test } from 'vitest'
import { formatPercent, formatShortDate } from './format.ts'

test('a percentage is 100% exactly if the part equals the total', () => {
  const totals = Array.from({ length: 1000 }, (_, index) => (index + 1) * 0.000137)
  expect(new Set(totals.map((total) => formatPercent(total, total)))).toEqual(new Set(['100%']))
  expect([formatPercent(99_999, 100_000), formatPercent(57, 100), formatPercent(0, 0)]).toEqual(['99.9%', '57%', '–'])
})

test('a date is formatted in the given time zone', () => {
  const timeMs = Date.parse('2027-01-01T12:00:00+13:00')
  expect([formatShortDate(timeMs), formatShortDate(timeMs, 'Pacific/Auckland')]).toEqual(['Dec 31', 'Jan 1'])
})
