import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { assertGatewayError, REQUEST_BODY } from '../proxy/_support.ts'
import { BOTH_STORES, chooseCase, startSlowRequest, TIGHT_LIMIT_USD } from './_support.ts'

export default scenario({
  guarantee:
    'A waiting request whose client leaves, whose key is revoked or whose account is disabled is never forwarded, costs nothing and frees its queue.',
  stores: BOTH_STORES,
  seeds: 1,
  async run(world) {
    const { gateway, budgets, accounts, upstream, sleep } = world
    accounts.configure([{ id: 'main' }, { id: 'spare' }])
    await budgets.set({ id: 'team', limit_usd: TIGHT_LIMIT_USD })
    const { token } = await accounts.mintKey({ account_pool: ['main'] })
    const waiterKey = await accounts.mintKey({ account_pool: ['spare'] })
    const holder = await startSlowRequest(world, 3000, () => gateway.send(token))
    const waiter = gateway.open(waiterKey.token)
    waiter.outgoing.end(REQUEST_BODY)
    await sleep(500)
    const successor = gateway.send(token)

    const event = chooseCase(world, 'event', ['client leaves', 'key is revoked', 'account is disabled'])
    if (event === 'client leaves') waiter.outgoing.destroy()
    else if (event === 'key is revoked') await gateway.revoke(waiterKey.key_id)
    else await accounts.setState('spare', 'disabled')

    if (event === 'key is revoked') assertGatewayError(await waiter.readResponse(), 401, 'invalid-key')
    if (event === 'account is disabled') assert.equal((await waiter.readResponse()).json.detail, 'account-disabled')
    assert.deepEqual([(await holder.response).status, (await successor).status], [200, 200])
    assert.deepEqual(
      upstream.requests.map(({ accountId }) => accountId),
      ['main', 'main'],
    )
    assert.deepEqual(
      gateway
        .ledger()
        .filter(({ key_id }) => key_id === waiterKey.key_id)
        .map((row) => row.cost_usd),
      [0],
    )
  },
})
