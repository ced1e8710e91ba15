import assert from 'node:assert/strict'
import { buildErrorResponse, buildJsonResponse, scenario } from '../../world/index.ts'
import { startSlowRequest } from './_support.ts'

export default scenario({
  guarantee:
    'A key that fails over for another cause than credit_exhausted gets no 402 from a spent fallback account while its first account has money.',
  seeds: 1,
  async run(world) {
    const { gateway, budgets, accounts, upstream, choose } = world
    accounts.configure([{ id: 'main', max_concurrent_requests: 1 }, { id: 'spare' }])
    const cause = choose.each('cause', ['rate_limited', 'unavailable'] as const)
    const { token } = await accounts.mintKey({ account_pool: ['main', 'spare'], fallback_on: [cause] })

    if (cause === 'rate_limited') await startSlowRequest(world, 1000, () => gateway.send(token))
    else {
      upstream.answerNext(buildJsonResponse(529, buildErrorResponse('overloaded_error', 'Overloaded')))
      await gateway.send(token)
      assert.equal(upstream.requests.at(-1)?.accountId, 'spare')
    }
    await budgets.set({ id: 'spare', limit_usd: 0, match: { account_ids: ['spare'] } })

    assert.equal((await gateway.send(token)).status, 200)
    assert.equal(upstream.requests.at(-1)?.accountId, 'main')
  },
})
