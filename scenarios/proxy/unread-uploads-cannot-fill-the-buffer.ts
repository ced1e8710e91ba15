import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { assertGatewayError, buildPaddedBody, JSON_HEADERS } from './_support.ts'

/** Larger than the buffers of the simulated network, so that an unread body stays in the gateway. */
const MAX_REQUEST_BYTES = 600_000
const UPLOAD_COUNT = 4
const MAX_SIZE_REQUEST = { body: buildPaddedBody(MAX_REQUEST_BYTES), headers: JSON_HEADERS }

export default scenario({
  guarantee: 'Bodies that the provider stops reading hold only their key’s share of the buffer quota, until they end.',
  seeds: 1,
  async run({ gateway, upstream, sleep }) {
    await gateway.start({
      GATEWAY_MAX_REQUEST_BYTES: String(MAX_REQUEST_BYTES),
      GATEWAY_MAX_BUFFERED_BYTES: String(MAX_REQUEST_BYTES * UPLOAD_COUNT),
    })
    const [stalledKey, otherKey] = [await gateway.boundKey(), await gateway.boundKey()]
    upstream.shouldReadBodies = false
    const uploads = Array.from({ length: UPLOAD_COUNT }, () => gateway.open(stalledKey.token))
    for (const { outgoing } of uploads) {
      outgoing.end(MAX_SIZE_REQUEST.body)
      await sleep(2000)
    }
    const upstreamStates = upstream.requests.map(({ state }) => state)
    assert.deepEqual(upstreamStates, ['receiving'])
    upstream.shouldReadBodies = true

    assert.equal((await gateway.send(otherKey.token, MAX_SIZE_REQUEST)).status, 200)
    assertGatewayError(await gateway.send(stalledKey.token, MAX_SIZE_REQUEST), 503, 'gateway-busy', 'retry')

    for (const { outgoing } of uploads) outgoing.destroy()
    await sleep(1000)
    assert.equal((await gateway.send(stalledKey.token, MAX_SIZE_REQUEST)).status, 200)
  },
})
