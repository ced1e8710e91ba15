import assert from 'node:assert/strict'
import { buildJsonResponse, buildMessageResponse, MODEL, scenario } from '../../world/index.ts'
import { getPeerReplica, startWithAccounts } from './_support.ts'

export default scenario({
  guarantee:
    'At max_concurrent_requests a request moves if its lease may, and otherwise waits and is checked again; health is unaffected.',
  stores: ['file', 'postgres'],
  seeds: 1,
  async run(world) {
    const { gateway, accounts, upstream, sleep, until } = world
    const peer = getPeerReplica(world)
    const limited = { id: 'limited', max_concurrent_requests: 1 }
    const { responses, traceRequest } = await startWithAccounts(world, [limited, { id: 'spare' }])
    const [fixedKey, revokedKey] = [await accounts.mintKey(), await accounts.mintKey()]
    const movableKey = await accounts.mintKey({ fallback_on: ['rate_limited'] })
    responses.limited = { ...buildJsonResponse(200, buildMessageResponse(MODEL)), headersAfterMs: 1500 }
    const countOpenRequests = () =>
      upstream.requests.filter(({ accountId, state }) => accountId === 'limited' && state === 'answering').length
    async function startRequests(...keys: Array<typeof fixedKey>) {
      const traces = []
      for (const key of keys) {
        traces.push(traceRequest(key))
        await sleep(200)
      }
      return { finished: Promise.all(traces) }
    }

    const queued = await startRequests(fixedKey, revokedKey, fixedKey)
    assert.equal(countOpenRequests(), 1)
    assert.equal(await traceRequest(movableKey), '200 spare')
    await peer.revoke(revokedKey.key_id)
    assert.deepEqual(await queued.finished, ['200 limited', 'invalid-key', '200 limited'])

    const disabled = await startRequests(fixedKey, fixedKey)
    await accounts.setState('limited', 'disabled', peer)
    assert.deepEqual(await disabled.finished, ['200 limited', 'account-disabled'])
    await accounts.setState('limited', 'enabled')

    const raised = await startRequests(fixedKey, fixedKey)
    accounts.configure([{ ...limited, max_concurrent_requests: 2 }])
    await accounts.reload()
    await until(() => countOpenRequests() === 2)
    await raised.finished

    // The timeout does not depend on the store, and PostgreSQL would be polled throughout it.
    if (world.store === 'postgres') return
    responses.limited = { ...responses.limited, headersAfterMs: 250_000 }
    const timedOut = await startRequests(fixedKey, fixedKey, fixedKey)
    assert.match((await timedOut.finished)[2] as string, /wait-timeout$/)
    assert.equal(gateway.ledger().filter(({ status_code }) => status_code === 429).length, 1)
    assert.equal((await accounts.getView('limited')).observed_error_count, 0)
  },
})
