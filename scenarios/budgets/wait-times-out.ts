import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { assertGatewayError } from '../proxy/_support.ts'
import { startSlowRequest, TIGHT_LIMIT_USD } from './_support.ts'

export default scenario({
  guarantee: 'A request that has waited 240 s for a budget gets a retryable 429, never 402.',
  seeds: 1,
  async run(world) {
    const { gateway, budgets, upstream, elapsedMs } = world
    await budgets.set({ id: 'team', limit_usd: TIGHT_LIMIT_USD })
    const { token } = await gateway.boundKey()
    const holder = await startSlowRequest(world, 250_000, () => gateway.send(token))
    const startMs = elapsedMs()

    const response = await gateway.send(token)

    assertGatewayError(response, 429, 'budget-wait-timeout', 'retry')
    assert.equal(response.headers['retry-after'], '1')
    assert.equal(Math.floor((elapsedMs() - startMs) / 5000), 240 / 5)
    assert.equal(upstream.requests.length, 1)
    assert.equal((await holder.response).status, 200)
  },
})
