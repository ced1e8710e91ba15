import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import {
  assertExhausted,
  BOTH_STORES,
  chooseCase,
  startFleet,
  startSlowRequest,
  TIGHT_LIMIT_USD,
  trackSettlement,
} from './_support.ts'

export default scenario({
  guarantee:
    'A limit that is raised, lowered or removed acts on the waiting requests of every replica, and never cuts a response.',
  stores: BOTH_STORES,
  seeds: 1,
  async run(world) {
    const { gateway, budgets, sleep } = world
    const [, second] = await startFleet(world)
    await budgets.set({ id: 'team', limit_usd: TIGHT_LIMIT_USD })
    const { token } = await gateway.boundKey()
    await gateway.send(token)
    const holder = await startSlowRequest(world, 8000, () => gateway.send(token))
    const running = trackSettlement(holder.response)
    const waiters = [second.send(token), second.send(token)]
    await sleep(500)

    const change = chooseCase(world, 'change', ['raised', 'removed', 'warn only', 'lowered', 'paused'])
    const limits = { raised: 1, 'warn only': TIGHT_LIMIT_USD, lowered: 0.001, paused: 0 }
    if (change === 'removed') await budgets.remove('team')
    else
      await budgets.set({ id: 'team', limit_usd: limits[change], action: change === 'warn only' ? 'warn' : 'refuse' })

    for (const response of await Promise.all(waiters)) {
      if (change === 'lowered') assertExhausted(response, /Budget team has spent \$0\.0090 of its \$0\.0010 limit/)
      else if (change === 'paused') assertExhausted(response, /Budget team is paused: its limit is \$0\.$/)
      else assert.equal(response.status, 200)
    }
    assert(!running.isSettled, 'the waiting requests were answered only when the running one ended')
    assert.equal((await running.result).status, 200)
  },
})
