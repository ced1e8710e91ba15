import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { COST_USD } from '../proxy/_support.ts'
import { assertExhausted, BOTH_STORES, startFleet, startSlowRequest } from './_support.ts'

export default scenario({
  guarantee: 'A new budget counts the requests that ended before it and those that are still open, each exactly once.',
  stores: BOTH_STORES,
  seeds: 1,
  async run(world) {
    const { gateway, budgets, choose, sleep } = world
    const [, second] = await startFleet(world)
    const { token } = await gateway.boundKey()
    await gateway.send(token)
    await gateway.send((await gateway.boundKey({ principal_id: 'planner' })).token)
    const longRequest = await startSlowRequest(world, 5000, () => second.send(token))
    const racingRequest = second.send(token)
    await sleep(choose.between('head start', 0, 30))

    await budgets.set({ id: 'implementers', limit_usd: 2.5 * COST_USD, match: { principal_ids: ['Implement*'] } })

    // The racing request is served unless the budget came first, and then it waits for the long one.
    const isServed = (await racingRequest).status === 200
    if (!isServed) await longRequest.response
    const waiter = gateway.send(token)
    const { spent_usd, reserved_usd } = await budgets.getUsage('implementers')
    assert(
      spent_usd >= 2 * COST_USD && spent_usd + reserved_usd >= 3 * COST_USD - 1e-9,
      `$${spent_usd} is spent, $${reserved_usd} reserved`,
    )
    assertExhausted(await waiter)
  },
})
