import * as fc from 'fast-check'
import { expect, test, vi } from 'vitest'
import { MintTable } from './mint-table.ts'

const verdict = { outcome: 'held', reason: 'account-not-configured', lane: 'anthropic' }
const buildAttemptRecord = (id: number, expiresAtMs: number) => ({
  attempt: { idHash: `${id}`, verdict, expiresAtMs },
})

test('reaping frees exactly the attempts that have expired, for any insertion order', async () => {
  const time = fc.nat(50)
  await fc.assert(
    fc.property(fc.array(fc.tuple(fc.nat(8), time)), time, (entries, nowMs) => {
      const table = new MintTable()
      for (const [id, expiresAtMs] of entries) table.applyRecord(buildAttemptRecord(id, expiresAtMs))

      table.reapAttempts(nowMs)

      const expectedIds = [...new Map(entries)].filter(([, expiresAtMs]) => expiresAtMs > nowMs).map(([id]) => `${id}`)
      expect([...table.attempts.keys()].sort()).toEqual(expectedIds.sort())
    }),
    { seed: 141, numRuns: 2000 },
  )
})

test('reaping a full table visits few more entries than it deletes', () => {
  const table = new MintTable()
  // Every 1000th attempt simulates the clock moving back by 5 ms.
  for (let id = 0; id < 10_000; id++) table.applyRecord(buildAttemptRecord(id, id % 1000 === 999 ? id - 5 : id))
  const values = table.attempts.values()
  const visits = vi.spyOn(values, 'next')
  vi.spyOn(table.attempts, 'values').mockReturnValue(values)

  table.reapAttempts(9)

  expect(table.attempts.size).toBe(9990)
  expect(visits.mock.calls.length).toBeLessThan(20)
})

test('reaping an attempt deletes its lease, so a backward clock jump cannot leave two active keys for one id', () => {
  const table = new MintTable()
  table.applyRecord({ attempt: { ...buildAttemptRecord(1, 10).attempt, keyId: 'key' } })
  table.applyRecord({ lease: { keyId: 'key', principal: { id: 'planner' }, binding: {}, expiresAtMs: 10 } })

  table.reapAttempts(10)

  expect(table.recordCount).toBe(0)
})
