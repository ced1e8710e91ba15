import assert from 'node:assert/strict'
import { buildMessageBody, MODEL, scenario } from '../../world/index.ts'
import { BOTH_STORES, startFleet, startSlowRequest, trackSettlement } from './_support.ts'

export default scenario({
  guarantee:
    'While one reservation takes all that remains, other requests wait in order and are then served; free requests do not wait.',
  stores: BOTH_STORES,
  seeds: 1,
  async run(world) {
    const { gateway, budgets, upstream, sleep } = world
    const [, second] = await startFleet(world)
    await budgets.set({ id: 'team', limit_usd: 1 })
    const { token } = await gateway.boundKey()
    // With no output limit, a request reserves 128,000 tokens, which cost $1.92.
    const unlimitedRequest = { body: buildMessageBody(MODEL, { max_tokens: undefined }) }
    const large = await startSlowRequest(world, 2000, () => gateway.send(token, unlimitedRequest))

    const waiters = []
    for (const maxTokens of [1001, 1002, 1003]) {
      waiters.push(trackSettlement(second.send(token, { body: buildMessageBody(MODEL, { max_tokens: maxTokens }) })))
      await sleep(300)
    }
    assert.equal((await second.send(token, { path: '/v1/messages/count_tokens' })).status, 200)
    assert(waiters.every(({ isSettled }) => !isSettled))
    const { spent_usd, reserved_usd, remaining_usd } = await budgets.getUsage('team')
    assert(
      spent_usd === 0 && reserved_usd > 1.92 && reserved_usd < 2.2 && remaining_usd === 0,
      `$${reserved_usd} is reserved`,
    )

    world.weather('calm')
    for (const { status } of await Promise.all([large.response, ...waiters.map(({ result }) => result)]))
      assert.equal(status, 200)
    assert.deepEqual(
      upstream.requests.slice(2).map(({ body }) => JSON.parse(String(body)).max_tokens),
      [1001, 1002, 1003],
    )
  },
})
