import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { assertGatewayError, assertLedgerRow, buildPaddedBody, JSON_HEADERS } from './_support.ts'

const LIMIT_BYTES = 200_000

export default scenario({
  guarantee:
    'A body of exactly the size limit is accepted; one byte more, chunked or not, gets a parseable 413 and is not forwarded.',
  adr: ['0141 Consequences'],
  proves: ['body-ceiling-applies'],
  seeds: 3,
  async run({ gateway, upstream, choose, sleep }) {
    assert.equal(gateway.settings.maxRequestBytes, 32 * 1024 * 1024)
    await gateway.start({ GATEWAY_MAX_REQUEST_BYTES: String(LIMIT_BYTES) })
    const isBound = choose.each('bound', [true, false])
    const isChunked = choose.each('chunked', [false, true])
    const { token } = await (isBound ? gateway.boundKey() : gateway.unboundKey())
    const headers = { ...JSON_HEADERS, 'transfer-encoding': isChunked ? 'chunked' : undefined }
    const sendPaddedBody = (sizeBytes: number) =>
      gateway.send(token, { body: buildPaddedBody(sizeBytes), headers, keepAlive: true })

    for (const sizeBytes of [LIMIT_BYTES + 1, LIMIT_BYTES * 2]) {
      assertGatewayError(await sendPaddedBody(sizeBytes), 413, 'request-too-large')
      assertLedgerRow(gateway.ledger().at(-1), { status: 'refused', refusal_reason: 'request-too-large' })
    }

    await sleep(1000)
    // An unbound key's chunked body is already streaming upstream, so it can only be aborted.
    if (isBound || !isChunked) assert.equal(upstream.requests.length, 0)
    else assert(upstream.requests.every(({ state, body }) => state === 'abandoned' && body.length <= LIMIT_BYTES))
    assert.equal((await sendPaddedBody(LIMIT_BYTES)).status, 200)
    assert.equal(String(upstream.requests.at(-1)?.body), buildPaddedBody(LIMIT_BYTES))
  },
})
