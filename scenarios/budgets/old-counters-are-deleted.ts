import assert from 'node:assert/strict'
import { STATE_DIR, scenario } from '../../world/index.ts'
import { BOTH_STORES, setWallClock } from './_support.ts'

export default scenario({
  guarantee: 'A budget stores the totals of its current period and of three old ones, however long it has run.',
  stores: BOTH_STORES,
  seeds: 1,
  async run(world) {
    const { gateway, budgets, database, store, sleep, weather } = world
    weather('calm')
    await budgets.set({ id: 'daily', limit_usd: 1, period: 'day' })
    for (const day of ['01', '02', '03', '04', '05', '09']) {
      setWallClock(world, `2030-01-${day}T12:00:00Z`)
      await gateway.send((await gateway.boundKey()).token)
    }

    await sleep(10 * 60_000)
    await gateway.start()

    const storedText =
      store === 'file'
        ? gateway.host.files.read(`${STATE_DIR}/request-journal.jsonl`)
        : JSON.stringify(database.query('select counter_id from hfroute_budget_counters order by 1'))
    assert.deepEqual(storedText?.match(/(?<=\|2030-01-)\d\d/g), ['03', '04', '05', '09'])
  },
})
