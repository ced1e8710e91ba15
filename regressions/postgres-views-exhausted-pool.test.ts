// Each metrics scrape or lease listing used its own connection, so a few concurrent ones blocked mints and requests.
import { expect, test } from 'vitest'
import { createPostgresLeaseStore } from '../src/gateway/storage/postgres/lease-store.ts'
import { nodeClock } from '../src/node/clock.ts'

test('concurrent lease queries share a statement, and each applies its own limit', async () => {
  let statementCount = 0
  const database = {
    async query({ text }, _nowMs, limit) {
      statementCount += 1
      if (text.includes('count(')) return [{ lane: 'anthropic', count: 30 }]
      return Array.from({ length: limit }, () => ({ lease: '{}' }))
    },
  }
  const store = createPostgresLeaseStore(database, nodeClock, 100)
  const limits = [2, 20, 5]

  const views = await Promise.all(
    limits.map((limit) => Promise.all([store.countLeases(), store.listNewestLeases(limit)])),
  )

  expect(views.map(([counts, leases]) => [counts.get('legacy-anthropic'), leases.length])).toEqual(
    limits.map((limit) => [30, limit]),
  )
  expect(statementCount).toBe(2)
})
