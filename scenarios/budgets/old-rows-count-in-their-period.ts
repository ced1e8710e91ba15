import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { COST_USD } from '../proxy/_support.ts'
import { BOTH_STORES, setWallClock } from './_support.ts'

export default scenario({
  guarantee: 'A new budget counts the earlier rows of its own period, in its own time zone, and no older ones.',
  stores: BOTH_STORES,
  seeds: 1,
  async run(world) {
    const { gateway, budgets } = world
    for (const time of [
      '2030-01-15T12:00:00Z',
      '2030-02-28T23:30:00Z',
      '2030-03-10T12:00:00Z',
      '2030-03-11T00:30:00Z',
    ]) {
      setWallClock(world, time)
      await gateway.send((await gateway.boundKey()).token)
    }

    for (const [period, time_zone, expectedCount] of [
      ['week', 'UTC', 1],
      ['month', 'UTC', 2],
      ['month', 'Europe/Berlin', 3],
      ['total', 'UTC', 4],
    ] as const) {
      const { usage } = await budgets.set({ id: 'team', limit_usd: 1, period, time_zone })
      assert.equal(Math.round(Number(usage[0]?.spent_usd) / COST_USD), expectedCount, `${period} in ${time_zone}`)
    }
  },
})
