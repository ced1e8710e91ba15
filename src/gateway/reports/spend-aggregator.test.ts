import { expect, test } from 'vitest'
import { createSpendAggregator, MAX_REPORT_ENTRIES, ReportTooLarge } from './spend-aggregator.ts'
import { createEmptySums } from './sums.ts'

test('a report is refused at the first group beyond the limit', () => {
  const { add } = createSpendAggregator({ by: 'spawn' })
  const sums = createEmptySums()
  for (let index = 0; index < MAX_REPORT_ENTRIES; index++) add({ spawn: `${index}` }, sums)

  expect(() => add({ spawn: '0' }, sums)).not.toThrow()
  expect(() => add({ spawn: 'one more' }, sums)).toThrow(ReportTooLarge)
})

test('costs are summed exactly beyond 2^53 units', async () => {
  const { add, buildReport } = createSpendAggregator({ by: 'repo' })
  add({}, { ...createEmptySums(), cost: 10n ** 17n })
  for (let index = 0; index < 1000; index++) add({}, { ...createEmptySums(), cost: 1n })

  expect((await buildReport()).total.cost_usd).toBeCloseTo(10_000_000.0000001, 8)
})

test('a long report is sorted by cost, and yields control while it is built', async () => {
  const { add, buildReport } = createSpendAggregator({ by: 'spawn' })
  for (let index = 0; index < 5000; index++)
    add({ spawn: `${index}` }, { ...createEmptySums(), estimatedCost: BigInt((index * 7) % 5000) * 10n ** 10n })
  let yieldCount = 0

  const { groups } = await buildReport(async () => void yieldCount++)

  expect(groups.map(({ total_cost_usd }) => total_cost_usd)).toEqual(
    Array.from({ length: 5000 }, (_, index) => 4999 - index),
  )
  expect(yieldCount).toBe(2)
})
