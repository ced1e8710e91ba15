import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { assertGatewayError, buildPaddedBody, JSON_HEADERS } from './_support.ts'

const QUOTA_BYTES = 30_000
const MAX_SIZE_BODY = buildPaddedBody(QUOTA_BYTES)

export default scenario({
  guarantee: 'Bodies buffered for validation share one byte quota, which is released however an upload terminates.',
  adr: ['0141 Consequences'],
  seeds: 5,
  async run({ gateway, upstream, choose, sleep }) {
    const quota = String(QUOTA_BYTES)
    await gateway.start({ GATEWAY_MAX_REQUEST_BYTES: quota, GATEWAY_MAX_BUFFERED_BYTES: quota })
    const { token } = await gateway.boundKey()
    const sendMaxSizeBody = () => gateway.send(token, { body: MAX_SIZE_BODY, headers: JSON_HEADERS })
    const slowRequest = gateway.open(token)
    slowRequest.outgoing.write(MAX_SIZE_BODY.slice(0, -1))
    await sleep(2000)

    assertGatewayError(await sendMaxSizeBody(), 503, 'gateway-busy', 'retry')

    const terminationReason = choose.each('ending', ['is forwarded', 'is refused', 'hangs up', 'stalls'])
    if (terminationReason === 'is forwarded') {
      upstream.answerNext({ headersAfterMs: 60_000 })
      slowRequest.outgoing.end('}')
    } else if (terminationReason === 'is refused') slowRequest.outgoing.end(']')
    else if (terminationReason === 'hangs up') slowRequest.outgoing.destroy()
    else {
      const response = await slowRequest.readResponse()
      assertGatewayError(response, 408, 'upload-too-slow', 'retry')
      assert.match(response.text, /GATEWAY_UPLOAD_TIMEOUT_SECONDS/)
    }
    await sleep(2000)
    assert.equal((await sendMaxSizeBody()).status, 200)
    assert.equal((await sendMaxSizeBody()).status, 200)
    if (terminationReason === 'is forwarded') assert.equal((await slowRequest.readResponse()).status, 200)
  },
})
