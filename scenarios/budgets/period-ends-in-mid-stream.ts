import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { COST_USD } from '../proxy/_support.ts'
import { assertExhausted, BOTH_STORES, setWallClock, startSlowRequest } from './_support.ts'

export default scenario({
  guarantee:
    'A request counts in the period that admitted it. One that waits across the end of a period is admitted in the next.',
  stores: BOTH_STORES,
  seeds: 1,
  async run(world) {
    const { gateway, budgets, weather } = world
    weather('calm')
    setWallClock(world, '2030-01-31T23:59:57Z')
    await budgets.set({ id: 'monthly', limit_usd: 0.001 })
    const { token } = await gateway.boundKey()
    const januaryRequest = await startSlowRequest(world, 6000, () => gateway.send(token))

    assert.equal((await gateway.send(token)).status, 200)
    assert.equal((await januaryRequest.response).status, 200)

    assert.deepEqual(
      gateway.ledger().map(({ timestamp }) => timestamp.slice(0, 10)),
      ['2030-02-01', '2030-01-31'],
    )
    assert.deepEqual(await budgets.getUsage('monthly'), {
      key: null,
      period_start: '2030-02-01T00:00:00.000Z',
      period_end: '2030-03-01T00:00:00.000Z',
      spent_usd: COST_USD,
      reserved_usd: 0,
      remaining_usd: 0,
    })
    assertExhausted(await gateway.send(token), /It resets at 2030-03-01T00:00:00Z\.$/)
  },
})
