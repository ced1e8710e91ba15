import assert from 'node:assert/strict'
import { buildMessageBody, buildUnboundMintRequest, MODEL, scenario } from '../../world/index.ts'
import { getPeerReplica, startWithAccounts } from './_support.ts'

export default scenario({
  guarantee:
    'On every replica, a draining account gets no new lease, and a disabled one no new request, from the next request on.',
  stores: ['file', 'postgres'],
  seeds: 2,
  async run(world) {
    const { accounts, until } = world
    const peer = getPeerReplica(world)
    const { traceRequest } = await startWithAccounts(world, [{ id: 'first' }, { id: 'second' }])
    const fixedKey = await accounts.mintKey()
    const movableKey = await accounts.mintKey({ fallback_on: ['unavailable'] })
    const creditOnlyKey = await accounts.mintKey({ fallback_on: ['credit_exhausted'] })
    const mintOnPeer = async () => {
      const { decision } = await accounts.mint({}, peer)
      return `${decision.reason} ${decision.account_id}`
    }

    await accounts.setState('first', 'draining')
    assert.equal(await mintOnPeer(), 'matched-policy second')
    assert.equal(await traceRequest(fixedKey, MODEL, peer), '200 first')

    const upload = peer.open(fixedKey.token)
    upload.outgoing.flushHeaders()
    await until(async () => (await peer.getActiveRoutes()).in_flight_count === 1)
    await accounts.setState('first', 'disabled')
    upload.outgoing.end(JSON.stringify(buildMessageBody()))
    const { status, json } = await upload.readResponse()
    assert.deepEqual([status, json.detail], [503, 'account-disabled'])
    assert.equal(await traceRequest(creditOnlyKey, MODEL, peer), 'account-disabled')
    assert.equal(await traceRequest(movableKey, MODEL, peer), '200 second')

    await accounts.setState('second', 'disabled')
    assert.equal(await mintOnPeer(), 'no-available-account first')
    const unboundMint = await peer.control('POST', '/control/v1/keys', buildUnboundMintRequest())
    assert.deepEqual([unboundMint.status, unboundMint.json.code], [422, 'no-available-account'])
    assert.equal(await traceRequest(movableKey, MODEL, peer), 'account-disabled')

    await accounts.setState('first', 'enabled')
    assert.equal(await traceRequest(fixedKey, MODEL, peer), '200 first')
    assert.equal((await accounts.getView('first', peer)).observed_error_count, 0)
    assert.deepEqual(
      [(await accounts.getView('first')).lease_count, (await accounts.getView('second')).lease_count],
      [3, 1],
    )
  },
})
