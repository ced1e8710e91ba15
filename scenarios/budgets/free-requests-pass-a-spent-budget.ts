import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { assertGatewayError } from '../proxy/_support.ts'
import { assertExhausted, BOTH_STORES, spendUntilRefused } from './_support.ts'

const COUNT_TOKENS = { path: '/v1/messages/count_tokens' }

export default scenario({
  guarantee:
    'Token counts and flat-rate requests pass a spent budget, and not a paused one. Under a limit, an unbound key reaches only metered endpoints.',
  stores: BOTH_STORES,
  seeds: 1,
  async run({ gateway, budgets, accounts, upstream }) {
    // The key is on a legacy account, which restricts no model and therefore no path.
    const unboundKey = await gateway.unboundKey()
    accounts.configure([{ id: 'metered' }, { id: 'subscription', billing: 'flat_rate' }])
    await gateway.start()
    const sendBatch = () => gateway.send(unboundKey.token, { path: '/v1/messages/batches' })
    await budgets.set({ id: 'team', limit_usd: 0.001, action: 'warn' })
    assert.equal((await sendBatch()).status, 404, 'a budget that only warns restricted a key')

    await budgets.set({ id: 'team', limit_usd: 0.001 })
    assertGatewayError(await sendBatch(), 403, 'unsupported-request-path')
    assert.equal(await spendUntilRefused(gateway, unboundKey.token), 1)
    const flatRateKey = await accounts.mintKey({ account_pool: ['metered', 'subscription'] })
    const sendFreeRequests = () =>
      Promise.all([gateway.send(unboundKey.token, COUNT_TOKENS), gateway.send(flatRateKey.token)])
    for (const { status } of await sendFreeRequests()) assert.equal(status, 200)

    await budgets.set({ id: 'team', limit_usd: 0 })
    for (const response of await sendFreeRequests()) assertExhausted(response, /paused/)
    assert.equal(upstream.requests.length, 4)
  },
})
