import assert from 'node:assert/strict'
import { CONTROL_TOKEN, scenario } from '../../world/index.ts'
import { COST_USD } from '../proxy/_support.ts'
import { abortKey, listAuditedAborts, openPausedStream } from './_support.ts'

export default scenario({
  guarantee: 'A plain revoke lets open requests finish and counts them on the receipt; an abort can still follow it.',
  stores: ['file', 'postgres'],
  seeds: 1,
  async run(world) {
    const { gateway, choose } = world
    const { key_id, token } = await gateway.boundKey()
    const stream = await openPausedStream(world, token)
    assert.equal((await gateway.control('DELETE', `/control/v1/keys/${key_id}?abort=yes`)).status, 422)

    const { revoked, receipt } = await gateway.revoke(key_id)

    assert.deepEqual([revoked, receipt?.requests, receipt?.in_flight_requests], [true, 0, 1])
    if (choose.each('then', ['wait', 'abort']) === 'abort') {
      assert.equal((await abortKey(gateway, key_id, CONTROL_TOKEN)).receipt?.aborted_by?.actor, 'control')
      assert.equal(await stream.isComplete, false)
      return assert.deepEqual(await listAuditedAborts(gateway), [`abort ${key_id} by control`])
    }
    assert.equal(await stream.isComplete, true)
    const { receipt: finalReceipt } = await gateway.revoke(key_id)
    assert.deepEqual([finalReceipt?.total_cost_usd, finalReceipt?.in_flight_requests], [COST_USD, 0])
    assert.deepEqual(await listAuditedAborts(gateway), [])
  },
})
