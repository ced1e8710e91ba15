import assert from 'node:assert/strict'
import { buildErrorResponse, buildJsonResponse, getDefaultResponse, scenario } from '../../world/index.ts'
import { COST_USD } from '../proxy/_support.ts'
import { assertExhausted, BOTH_STORES, startSlowRequest, TIGHT_LIMIT_USD } from './_support.ts'

const OVERLOADED = buildJsonResponse(529, buildErrorResponse('overloaded_error', 'Overloaded'))

export default scenario({
  guarantee:
    "A failover moves the reservation and obeys the next account's budget. The client gets 402 only if every account is exhausted.",
  stores: BOTH_STORES,
  seeds: 1,
  async run(world) {
    const { gateway, budgets, accounts, upstream, choose, sleep } = world
    accounts.configure([{ id: 'main' }, { id: 'spare' }])
    const route = {
      account_pool: ['main', 'spare'],
      fallback_on: ['unavailable' as const, 'credit_exhausted' as const],
    }
    const { token } = await accounts.mintKey(route)
    const spareKey = await accounts.mintKey({ account_pool: ['spare'] })
    const getServingAccounts = () => upstream.requests.map(({ accountId }) => accountId)
    await budgets.set({ id: 'per-account', limit_usd: TIGHT_LIMIT_USD, per: 'account' })
    await budgets.set({ id: 'shared', limit_usd: 1 })
    const situation = choose.each('situation', ['main is spent', 'spare is spent', 'spare is reserved'])

    if (situation === 'main is spent') {
      for (let count = 0; count < 4; count++) assert.equal((await gateway.send(token)).status, 200)
      assertExhausted(await gateway.send(token), /per-account/)
      assert.deepEqual(getServingAccounts(), ['main', 'main', 'spare', 'spare'])
    } else if (situation === 'spare is spent') {
      for (let count = 0; count < 2; count++) await gateway.send(spareKey.token)
      upstream.answerAll((request) => (request.accountId === 'main' ? OVERLOADED : getDefaultResponse(request)))
      assert.equal((await gateway.send(token)).status, 529)
      assert.deepEqual(getServingAccounts(), ['spare', 'spare', 'main'])
    } else {
      const holder = await startSlowRequest(world, 2000, () => gateway.send(spareKey.token))
      const sharedBefore = await budgets.getUsage('shared')
      upstream.answerNext(OVERLOADED)
      const moved = gateway.send(token)
      await sleep(1000)
      assert.deepEqual(getServingAccounts(), ['spare', 'main'])
      assert.deepEqual(await budgets.getUsage('shared'), sharedBefore, 'a waiting request holds a reservation')
      assert.deepEqual([(await holder.response).status, (await moved).status], [200, 200])
      assert.equal((await budgets.getUsage('per-account', 'spare')).spent_usd, 2 * COST_USD)
    }
  },
})
