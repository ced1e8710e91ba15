import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { BOTH_STORES, chooseCase, setProviderDelay, startFleet } from './_support.ts'

export default scenario({
  guarantee:
    'Each per key has at most max_concurrent_requests open across replicas, and max_requests_per_minute on one; the others wait and are served.',
  stores: BOTH_STORES,
  seeds: 1,
  async run(world) {
    const { gateway, budgets, upstream, race, weather } = world
    weather('calm')
    const [first, second] = await startFleet(world)
    const { token } = await gateway.boundKey()
    const otherKey = await gateway.boundKey({ principal_id: 'planner' })
    const isConcurrency = chooseCase(world, 'limit', ['concurrency', 'rate']) === 'concurrency'
    const intervalMs = isConcurrency ? 1000 : 60_000
    const limit = isConcurrency ? { max_concurrent_requests: 2 } : { max_requests_per_minute: 2 }
    await budgets.set({ id: 'pace', per: 'principal', ...limit })
    setProviderDelay(world, 1000)

    const responses = await race(5, (index) =>
      (isConcurrency && index % 2 ? second : first).send(index < 4 ? token : otherKey.token),
    )

    assert.deepEqual(
      responses.map(({ status }) => status),
      Array(5).fill(200),
    )
    const [startMs = 0] = upstream.requests.map(({ startedAtMs }) => startedAtMs)
    // The margin is the time between an admission and its arrival at the provider.
    const intervalIndexes = upstream.requests.map(({ startedAtMs }) =>
      Math.floor((startedAtMs - startMs + 20) / intervalMs),
    )
    assert.deepEqual(intervalIndexes, [0, 0, 0, 1, 1])
    assert.equal((await budgets.getUsage('pace', 'planner')).remaining_usd, null)
  },
})
