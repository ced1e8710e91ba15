import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { setProviderDelay, startFleet } from './_support.ts'

export default scenario({
  guarantee: 'A replica that keeps a limit saturated does not starve a request that waits on another replica.',
  stores: ['postgres'],
  seeds: 1,
  async run(world) {
    const { gateway, budgets, race, sleep, elapsedMs, weather } = world
    weather('calm')
    const [busy, other] = await startFleet(world)
    await budgets.set({ id: 'one-at-a-time', max_concurrent_requests: 1 })
    const { token } = await gateway.boundKey()
    setProviderDelay(world, 197)
    let isServed = false
    const load = race(3, async () => {
      while (!isServed && elapsedMs() < 5000) await busy.send(token)
    })
    await sleep(100)

    // A poll can find the limit free by chance, between two requests of the busy replica, but not three times.
    for (let count = 0; count < 3; count++) {
      const startMs = elapsedMs()
      assert.equal((await other.send(token)).status, 200)
      assert(
        elapsedMs() - startMs < 1100,
        `the request took ${elapsedMs() - startMs} ms, behind three that take 200 ms each`,
      )
    }
    isServed = true
    await load
  },
})
