import { expect, test } from 'vitest'
import { SlotPool } from './slots.ts'

test('waiters acquire in order, a cancelled one is skipped, and a repeated release frees nothing', () => {
  const pool = new SlotPool(() => 1)
  const release = pool.tryAcquire()
  const acquired = []
  const [, cancelSecond] = ['first', 'second', 'third'].map((name) =>
    pool.enqueueWaiter((releaseSlot) => acquired.push({ name, releaseSlot })),
  )
  cancelSecond()

  release()
  release()
  expect(acquired.map(({ name }) => name)).toEqual(['first'])
  acquired[0].releaseSlot()
  expect(acquired.map(({ name }) => name)).toEqual(['first', 'third'])
  expect(pool.tryAcquire()).toBeNull()
})

test('100,000 waiters that release at once do not overflow the stack', () => {
  const pool = new SlotPool(() => 1)
  const release = pool.tryAcquire()
  let wokenCount = 0
  for (let index = 0; index < 100_000; index++) pool.enqueueWaiter((releaseSlot) => releaseSlot(wokenCount++))

  release()

  expect([wokenCount, pool.hasFreeSlot()]).toEqual([100_000, true])
})
