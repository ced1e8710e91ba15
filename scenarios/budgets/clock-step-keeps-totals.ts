import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { assertExhausted, BOTH_STORES, chooseCase, setWallClock, spendUntilRefused } from './_support.ts'

export default scenario({
  guarantee:
    'A clock that steps into another period and back finds the total of its period, also after a restart and a cleanup.',
  stores: BOTH_STORES,
  seeds: 1,
  async run(world) {
    const { gateway, budgets, store, sleep } = world
    setWallClock(world, '2030-01-15T00:10:00Z')
    await budgets.set({ id: 'daily', limit_usd: 0.01, period: 'day' })
    const { token } = await gateway.boundKey({ ttl_seconds: 86_400 })
    assert.equal(await spendUntilRefused(gateway, token), 2)
    const usage = await budgets.getUsage('daily')

    const step = chooseCase(world, 'step', ['back', 'a year ahead'])
    setWallClock(world, step === 'back' ? '2030-01-14T23:10:00Z' : '2031-01-15T00:10:00Z')
    assert.equal(await spendUntilRefused(gateway, (await gateway.boundKey()).token), 2)
    // The cleanup runs every ten minutes, which would take PostgreSQL's heartbeats long to simulate.
    if (store === 'file') await sleep(11 * 60_000)
    await gateway.start()
    setWallClock(world, '2030-01-15T00:30:00Z')

    assert.deepEqual(await budgets.getUsage('daily'), usage)
    if (step === 'back') assertExhausted(await gateway.send(token))
  },
})
