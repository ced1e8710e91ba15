import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { mintBoundOrUnboundKey } from '../proxy/_support.ts'
import { abortKey, listAuditedAborts, OPERATOR_ENV, openPausedStream } from './_support.ts'

export default scenario({
  guarantee:
    "An abort on one replica resets the key's streams on the others within a second, even after a plain revoke.",
  stores: ['postgres'],
  seeds: 1,
  async run(world) {
    const { gateway, choose, elapsedMs } = world
    await gateway.start(OPERATOR_ENV)
    const [second, third] = [gateway.addReplica(), gateway.addReplica()]
    const { key_id, token } = await mintBoundOrUnboundKey(world)
    const streams = [await openPausedStream(world, token, second), await openPausedStream(world, token, third)]
    if (choose.each('first', ['nothing', 'a plain revoke']) === 'a plain revoke')
      assert.equal((await gateway.revoke(key_id)).receipt?.in_flight_requests, 2)

    const startMs = elapsedMs()
    const { receipt } = await abortKey(gateway, key_id)

    assert.deepEqual(await Promise.all(streams.map(({ isComplete }) => isComplete)), [false, false])
    assert(elapsedMs() - startMs < 1000, `the streams ended after ${elapsedMs() - startMs} ms`)
    assert.deepEqual([receipt?.requests, receipt?.in_flight_requests, receipt?.aborted_by?.actor], [2, 0, 'dana'])
    await third.start()
    assert.deepEqual((await third.revoke(key_id)).receipt, receipt)
    assert.deepEqual(await listAuditedAborts(second), [`abort ${key_id} by dana`])
  },
})
