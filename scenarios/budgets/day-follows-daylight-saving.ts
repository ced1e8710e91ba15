import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { assertExhausted, BOTH_STORES, chooseCase, setWallClock } from './_support.ts'

const DAYS = {
  '23 hours': ['2030-03-30T23:00:00.000Z', '2030-03-31T22:00:00.000Z'],
  '25 hours': ['2030-10-26T22:00:00.000Z', '2030-10-27T23:00:00.000Z'],
} as const

export default scenario({
  guarantee: 'A daily budget resets at local midnight, also on the days on which daylight saving time starts and ends.',
  stores: BOTH_STORES,
  seeds: 1,
  async run(world) {
    const { gateway, budgets, sleep } = world
    const [start, end] = DAYS[chooseCase(world, 'day', ['23 hours', '25 hours'])]
    setWallClock(world, start)
    await budgets.set({ id: 'daily', limit_usd: 0.001, period: 'day', time_zone: 'europe/berlin' })
    const { token } = await gateway.boundKey()
    assert.equal((await gateway.send(token)).status, 200)
    const { period_start, period_end } = await budgets.getUsage('daily')
    assert.deepEqual([period_start, period_end], [start, end])

    setWallClock(world, new Date(Date.parse(end) - 10_000).toISOString())
    // An exhausted budget holds mints, so raise the limit for this one. That keeps the total.
    await budgets.set({ id: 'daily', limit_usd: 1, period: 'day', time_zone: 'Europe/Berlin' })
    const lateKey = await gateway.boundKey()
    await budgets.set({ id: 'daily', limit_usd: 0.001, period: 'day', time_zone: 'Europe/Berlin' })
    assertExhausted(await gateway.send(lateKey.token), new RegExp(end.slice(0, 19)))

    await sleep(10_000)
    assert.equal((await gateway.send(lateKey.token)).status, 200)
  },
})
