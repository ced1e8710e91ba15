import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { BOTH_STORES, setProviderDelay, startFleet, startSlowRequest } from './_support.ts'

const ROLES = ['ab', 'bc', 'ca', 'abc']

export default scenario({
  guarantee:
    'Requests under overlapping limits all finish, and a waiting request delays nobody on a limit that does not block it.',
  stores: BOTH_STORES,
  seeds: 1,
  async run(world) {
    const { gateway, budgets, race, sleep, elapsedMs } = world
    const [first, second] = await startFleet(world)
    const mintToken = async (role: string) => (await gateway.boundKey({ principal_id: role })).token
    for (const id of ['a', 'b', 'c'])
      await budgets.set({ id, limit_usd: 1, max_concurrent_requests: 1, match: { principal_ids: [`*${id}*`] } })
    const tokens = await race(ROLES.length, (index) => mintToken(ROLES[index] ?? ''))
    const [tokenA, tokenB] = [await mintToken('a'), await mintToken('b')]

    const holder = await startSlowRequest(world, 4000, () => first.send(tokenA))
    const waiter = second.send(tokens[0] ?? '')
    await sleep(300)
    const startMs = elapsedMs()
    assert.equal((await second.send(tokenB)).status, 200)
    assert(elapsedMs() - startMs < 3000, 'a request on b waited behind one that only a blocks')
    await Promise.all([holder.response, waiter])

    setProviderDelay(world, 20)
    const responses = await race(8, (index) => (index % 3 ? first : second).send(tokens[index % ROLES.length] ?? ''))
    assert.deepEqual(
      responses.map(({ status }) => status),
      Array(8).fill(200),
    )
  },
})
