import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { buildStreamResponse, SSE_EVENTS, STREAMING_REQUEST } from '../proxy/_support.ts'
import { OPERATOR_ENV, STREAM_PAUSE_MS, sendAbort } from './_support.ts'

export default scenario({
  guarantee: 'A request that arrives after an abort is recorded, and before the revoke commits, is refused.',
  stores: ['postgres'],
  seeds: 1,
  async run({ gateway, database, upstream, sleep }) {
    await gateway.start(OPERATOR_ENV)
    const second = gateway.addReplica()
    await second.start()
    const { key_id, token } = await gateway.unboundKey()
    upstream.answerAll(() => buildStreamResponse([...SSE_EVENTS.slice(0, 3), STREAM_PAUSE_MS, ...SSE_EVENTS.slice(3)]))
    const hold = database.faults.hold(({ name }) => name === 'revoke')
    const abortResponse = sendAbort(gateway, key_id)
    await hold.arrived

    const response = second.send(token, STREAMING_REQUEST)
    await Promise.race([response, sleep(500)])
    hold.release()

    assert.equal((await abortResponse).status, 200)
    assert.equal((await response).status, 401)
  },
})
