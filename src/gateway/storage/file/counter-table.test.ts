import { expect, test } from 'vitest'
import { CounterTable } from './counter-table.ts'

const getDayCounterId = (day: number) => `scope|2030-01-0${day}T00:00:00.000Z|key`

test('only idle counters of expired keys and of all but the latest three periods are obsolete', () => {
  const nowMs = Date.parse('2031-01-01')
  const table = new CounterTable([
    ...[1, 2, 3, 4, 5].map((day) => ({ id: getDayCounterId(day), spent: '1' })),
    { id: 'total-scope||', spent: '1' },
    { id: 'key||expired', spent: '1', expiresAtMs: Date.parse('2030-06-01') },
    { id: 'key||just-expired', spent: '1', expiresAtMs: nowMs - 1 },
  ])
  table.getOrCreate(getDayCounterId(2)).openRequestCount = 1

  expect(table.listObsolete(nowMs).map(({ counterId }) => counterId)).toEqual([getDayCounterId(1), 'key||expired'])
})

test('the top counters are those of a complete sort', () => {
  const counters = Array.from({ length: 100 }, (_, index) => ({
    id: `scope||${100 + ((index * 37) % 100)}`,
    spent: String((index * 7) % 13),
  }))
  const sortedIds = counters
    .toSorted((left, right) => right.spent - left.spent || left.id.localeCompare(right.id))
    .map(({ id }) => id)
  for (const limit of [1, 3, 49, 200]) {
    const listed = new CounterTable(counters).listMatching({ prefix: 'scope||', minSpent: 0n }, limit)
    expect(listed.map(({ counterId }) => counterId)).toEqual(sortedIds.slice(0, limit))
  }
})
