import assert from 'node:assert/strict'
import { buildMessageBody, scenario } from '../../world/index.ts'
import { ALL_CAUSES, buildProviderError, OVERLOADED, startWithAccounts } from './_support.ts'

export default scenario({
  guarantee:
    'Every attempt of a request counts against its own account, and if all fail the client gets the last response unchanged.',
  seeds: 2,
  async run(world) {
    const { gateway, accounts, network, sleep } = world
    const { responses, traceRequest } = await startWithAccounts(world, [{ id: 'a' }, { id: 'b' }, { id: 'c' }])
    const keys = await Array.fromAsync({ length: 6 }, () => accounts.mintKey(ALL_CAUSES))
    const traceNextKey = () => traceRequest(keys.pop() as (typeof keys)[0])
    responses.a = OVERLOADED
    responses.b = buildProviderError(429, 'rate_limit_error', 'Slow down.', { 'retry-after': '120' })

    for (let count = 0; count < 3; count++) assert.equal(await traceNextKey(), '200 a b c')
    for (const id of ['a', 'b']) {
      const { health, failover_count } = await accounts.getView(id)
      assert.deepEqual([health, failover_count], ['degraded', 3])
    }
    assert.equal(await traceNextKey(), '200 c')
    // Only `b` sent `retry-after`.
    await sleep(60_000)
    assert.equal(await traceNextKey(), '200 a c')

    responses.c = OVERLOADED
    const { status, headers, json } = await gateway.send(keys[0]?.token as string, { body: buildMessageBody() })
    assert.deepEqual([status, headers['retry-after'], json.error.message], [429, '120', 'Slow down.'])
    const row = gateway.ledger().at(-1)
    assert.deepEqual([row?.account_id, row?.cost_usd], ['b', 0])
    assert.deepEqual(
      row?.attempts?.slice(0, 2).map(({ account_id }) => account_id),
      ['c', 'a'],
    )

    // A connection that never opened cannot have been billed.
    await sleep(700_000)
    Object.assign(responses, { a: undefined, b: undefined })
    network.partition('gateway', 'a.account.test')
    assert.equal(await traceRequest(await accounts.mintKey(ALL_CAUSES)), '200 b')
  },
})
