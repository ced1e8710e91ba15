import assert from 'node:assert/strict'
import { brotliCompressSync, gzipSync, zstdCompressSync } from 'node:zlib'
import { buildErrorResponse, buildMessageResponse, MODEL, scenario } from '../../world/index.ts'
import { assertLedgerRow, COST_USD, SSE_EVENTS } from './_support.ts'

const toJsonContent = (value: object) => ['application/json', JSON.stringify(value)] as const
const UPSTREAM_RESPONSES = [
  [200, 'text/event-stream', SSE_EVENTS.join('')],
  [200, 'text/plain', SSE_EVENTS.join('')],
  [200, ...toJsonContent(buildMessageResponse(MODEL))],
  [404, ...toJsonContent(buildErrorResponse('not_found_error', 'No such model'))],
  [429, ...toJsonContent(buildErrorResponse('rate_limit_error', 'Slow down'))],
  [307, 'text/plain', 'This has moved, for the time being.'],
] as const
const ENCODERS = {
  identity: (text: string) => Buffer.from(text),
  gzip: gzipSync,
  br: brotliCompressSync,
  zstd: zstdCompressSync,
}
const FORWARDED_HEADERS = { 'retry-after': '3600', 'anthropic-ratelimit-tokens-remaining': '0', location: '/elsewhere' }
const STRIPPED_HEADERS = { 'x-api-key': 'echoed', authorization: 'echoed', 'proxy-authenticate': 'Basic' }

export default scenario({
  guarantee:
    'Response status, headers and bytes are relayed unchanged, compressed or not, and usage is parsed from a copy.',
  seeds: 3,
  async run({ gateway, upstream, choose }) {
    const { token } = await gateway.boundKey()
    const encoding = choose.each('encoding', ['identity', 'gzip', 'br', 'zstd'])
    const hasContentLength = choose.each('sized', [false, true])

    for (const [status, type, text] of UPSTREAM_RESPONSES) {
      const bytes = ENCODERS[encoding](text)
      const lengthHeader = hasContentLength && { 'content-length': String(bytes.length) }
      const headers = { 'content-type': type, 'content-encoding': encoding, ...lengthHeader, ...FORWARDED_HEADERS }
      const body = [bytes.subarray(0, 20), choose.oneOf('pause', [0, 5]), bytes.subarray(20)]
      upstream.answerNext({ status, headers: { ...headers, ...STRIPPED_HEADERS }, body })

      const response = await gateway.send(token)

      assert.deepEqual([response.status, response.complete, response.bytes], [status, true, bytes])
      const {
        connection: _connection,
        'request-id': _requestId,
        'transfer-encoding': _framing,
        ...received
      } = response.headers
      assert.deepEqual(received, { ...headers, ...(type === 'text/event-stream' && { 'x-accel-buffering': 'no' }) })
      assertLedgerRow(gateway.ledger().at(-1), {
        status: status < 400 ? 'completed' : 'upstream-error',
        status_code: status,
        cost_usd: status === 200 ? COST_USD : 0,
      })
    }
    assert.equal(
      upstream.requests.length,
      UPSTREAM_RESPONSES.length,
      'the gateway must not retry requests or follow redirects',
    )
  },
})
