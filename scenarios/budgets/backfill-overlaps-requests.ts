import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { COST_USD } from '../proxy/_support.ts'
import { BOTH_STORES, startSlowRequest, trackSettlement } from './_support.ts'

export default scenario({
  guarantee:
    'While a new budget counts earlier spend, its requests wait, others do not, and one that ends meanwhile is counted once.',
  stores: BOTH_STORES,
  seeds: 1,
  async run(world) {
    const { gateway, budgets, database, store, sleep } = world
    const { token } = await gateway.boundKey()
    const otherKey = await gateway.boundKey({ principal_id: 'planner' })
    await gateway.send(token)
    await startSlowRequest(world, 1000, () => gateway.send(token))
    const scan =
      store === 'file'
        ? gateway.host.faults.hold(({ call, path }) => call === 'open' && path.endsWith('requests.jsonl'))
        : database.faults.hold(({ name }) => name === 'backfill-rows')

    const { backfilling } = await budgets.set({ id: 'team', limit_usd: 1, match: { principal_ids: ['implementer'] } })
    const waiter = trackSettlement(gateway.send(token))
    assert.equal((await gateway.send(otherKey.token)).status, 200)
    await sleep(300)
    assert(backfilling && !waiter.isSettled)

    scan.release()
    assert.equal((await waiter.result).status, 200)
    assert.equal((await budgets.getUsage('team')).spent_usd.toFixed(9), (3 * COST_USD).toFixed(9))
  },
})
