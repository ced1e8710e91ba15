import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { assertGatewayError, buildStreamResponse, REQUEST_BODY, SSE_EVENTS } from './_support.ts'

export default scenario({
  guarantee:
    'A key revoked or expired during a stream or upload authorizes no further request, on that connection or after a restart.',
  adr: ['0141 D4'],
  async run({ gateway, upstream, choose, sleep }) {
    const { token, key_id } = await gateway.boundKey({ ttl_seconds: 60 })
    const isUploading = choose.each('during', ['stream', 'upload']) === 'upload'
    upstream.answerNext(buildStreamResponse([...SSE_EVENTS.slice(0, 3), 90_000, ...SSE_EVENTS.slice(3)]))
    const call = gateway.open(token, { keepAlive: true })
    call.outgoing.write(REQUEST_BODY)
    if (!isUploading) call.outgoing.end()
    await sleep(2000)

    if (choose.each('the key', ['is revoked', 'expires']) === 'is revoked') await gateway.revoke(key_id)
    else await sleep(60_000)
    if (isUploading) call.outgoing.end()

    if (isUploading) assertGatewayError(await call.readResponse(), 401, 'invalid-key')
    else assert.equal((await call.readResponse()).text, SSE_EVENTS.join(''))
    assertGatewayError(await gateway.send(token, { keepAlive: true }), 401, 'invalid-key')
    await gateway.start()
    assertGatewayError(await gateway.send(token), 401, 'invalid-key')
    assert.equal(upstream.requests.length, isUploading ? 0 : 1)
  },
})
