import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { buildStreamResponse, mintBoundOrUnboundKey, REQUEST_BODY, SSE_EVENTS } from '../proxy/_support.ts'
import { abortKey, listAuditedAborts, OPERATOR_ENV, openPausedStream, STREAM_PAUSE_MS } from './_support.ts'

export default scenario({
  guarantee:
    "An abort resets a key's open requests in every state and no other key's, is audited, and is named on the receipt.",
  stores: ['file', 'postgres'],
  seeds: 1,
  async run(world) {
    const { gateway, upstream, sleep, elapsedMs } = world
    await gateway.start(OPERATOR_ENV)
    const [key, otherKey] = [await mintBoundOrUnboundKey(world), await gateway.boundKey()]
    const [stream, otherStream] = [
      await openPausedStream(world, key.token),
      await openPausedStream(world, otherKey.token),
    ]
    upstream.answerNext(buildStreamResponse(SSE_EVENTS, { headersAfterMs: STREAM_PAUSE_MS }))
    const awaitingHeaders = assert.rejects(gateway.send(key.token))
    await sleep(100)
    const upload = gateway.open(key.token)
    const uploading = assert.rejects(upload.readResponse())
    upload.outgoing.write(REQUEST_BODY.slice(0, 10))
    await sleep(100)

    const startMs = elapsedMs()
    const { revoked, receipt } = await abortKey(gateway, key.key_id)

    await Promise.all([awaitingHeaders, uploading])
    assert.equal(await stream.isComplete, false)
    await sleep(100)
    assert(elapsedMs() - startMs < 1000)
    assert.deepEqual([stream.getUpstreamState(), otherStream.getUpstreamState()], ['abandoned', 'answering'])
    assert.deepEqual([revoked, receipt?.requests, receipt?.in_flight_requests], [true, 3, 0])
    assert(Number(receipt?.estimated_cost_usd) > 0, 'the provider bills the abandoned requests')
    assert.equal(receipt?.aborted_by?.actor, 'dana')
    assert.deepEqual(
      gateway.ledger().map(({ status, failure_reason }) => `${status} ${failure_reason}`),
      Array(3).fill('interrupted key-aborted'),
    )
    assert.equal((await gateway.send(key.token)).status, 401)
    assert.equal(await otherStream.isComplete, true)

    await gateway.start()
    assert.deepEqual(await gateway.revoke(key.key_id), { key_id: key.key_id, revoked: false, receipt })
    assert.deepEqual((await abortKey(gateway, key.key_id)).receipt, receipt)
    assert.equal((await abortKey(gateway, '0'.repeat(26))).receipt, null)
    assert.equal((await gateway.revoke(otherKey.key_id)).receipt?.aborted_by, null)
    assert.deepEqual(await listAuditedAborts(gateway), [`abort ${key.key_id} by dana`])
  },
})
