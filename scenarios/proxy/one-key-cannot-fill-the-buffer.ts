import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { assertGatewayError, buildPaddedBody, JSON_HEADERS } from './_support.ts'

const MAX_REQUEST_BYTES = 10_000
const UPLOAD_COUNT = 8
const MAX_SIZE_REQUEST = { body: buildPaddedBody(MAX_REQUEST_BYTES), headers: JSON_HEADERS }

export default scenario({
  guarantee: 'One key that stalls its uploads holds at most a quarter of the buffer quota, so other keys are served.',
  seeds: 3,
  async run({ gateway, sleep }) {
    await gateway.start({
      GATEWAY_MAX_REQUEST_BYTES: String(MAX_REQUEST_BYTES),
      GATEWAY_MAX_BUFFERED_BYTES: String(MAX_REQUEST_BYTES * UPLOAD_COUNT),
    })
    const [stallingKey, otherKey] = [await gateway.boundKey(), await gateway.boundKey()]
    const uploads = Array.from({ length: UPLOAD_COUNT }, () => gateway.open(stallingKey.token))
    for (const { outgoing } of uploads) {
      outgoing.write(MAX_SIZE_REQUEST.body.slice(0, -1))
      await sleep(1000)
    }

    assert.equal((await gateway.send(otherKey.token, MAX_SIZE_REQUEST)).status, 200)
    assertGatewayError(await gateway.send(stallingKey.token, MAX_SIZE_REQUEST), 503, 'gateway-busy', 'retry')

    for (const { outgoing } of uploads) outgoing.destroy()
    await sleep(1000)
    assert.equal((await gateway.send(stallingKey.token, MAX_SIZE_REQUEST)).status, 200)
  },
})
