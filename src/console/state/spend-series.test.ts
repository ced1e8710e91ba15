import { expect, test } from 'vitest'
import { buildDayBars, computeAxisTicks } from './spend-series.ts'

test('every day has a bar, and keys past the sixth are summed, not dropped', () => {
  const groups = [...'abcdefgh'].map((key) => ({ key }))
  const series = groups.map(({ key }) => ({ key, day: '2026-03-01', total_cost_usd: 1 }))

  const bars = buildDayBars({
    query: { since: '2026-02-28T00:00:00.000Z' },
    as_of: '2026-03-02T09:00:00Z',
    groups,
    series,
  })

  expect(bars.map(({ day, total }) => `${day} ${total}`)).toEqual(['2026-02-28 0', '2026-03-01 8', '2026-03-02 0'])
  expect(bars[1].parts).toEqual([1, 1, 1, 1, 1, 1, 2])
})

test.each([0, 0.00001, 0.37, 4, 99_999])('the axis reaches %d in a few steps', (maxValue) => {
  const ticks = computeAxisTicks(maxValue)
  expect(ticks.at(-1)).toBeGreaterThanOrEqual(Math.max(maxValue, Number.MIN_VALUE))
  expect(ticks.length).toBeLessThanOrEqual(5)
})
