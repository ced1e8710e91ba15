import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import {
  assertExhausted,
  BOTH_STORES,
  chooseCase,
  setProviderDelay,
  spendUntilRefused,
  startFleet,
} from './_support.ts'

export default scenario({
  guarantee: 'max_cost_usd limits one key of any mint version, on all replicas, and no other key.',
  stores: BOTH_STORES,
  seeds: 1,
  async run(world) {
    const { gateway, accounts, upstream, race } = world
    const [first, second] = await startFleet(world)
    const limit = { max_cost_usd: 0.02 }
    const mints = {
      v1: () => gateway.unboundKey(limit),
      v2: () => gateway.boundKey(limit),
      v3: () => accounts.mintKey(limit),
    }
    const { token, key_id } = await mints[chooseCase(world, 'mint', ['v1', 'v2', 'v3'])]()
    setProviderDelay(world, 50)

    await race(4, (index) => spendUntilRefused(index % 2 ? first : second, token))

    assert.equal(upstream.requests.length, 3)
    assertExhausted(await first.send(token), /This key has spent \$0\.0269 of its \$0\.0200 limit/)
    assert.equal((await first.send((await gateway.boundKey(limit)).token)).status, 200)
    assert.equal((await gateway.revoke(key_id)).receipt?.refusals['budget-exhausted'], 5)
  },
})
