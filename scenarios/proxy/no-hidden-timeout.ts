import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { assertGatewayError, assertLedgerRow, buildStreamResponse, SSE_EVENTS, STREAMING_REQUEST } from './_support.ts'

const PAUSE_MS = 310_000

export default scenario({
  guarantee:
    'An upstream may be idle for over five minutes. Only a configured timeout fires, and the error names its variable.',
  seeds: 2,
  async run({ gateway, upstream, choose }) {
    const hasTimeout = choose.each('limited', [false, true])
    const isBeforeHeaders = choose.each('before headers', [true, false])
    await gateway.start(hasTimeout ? { GATEWAY_UPSTREAM_TIMEOUT_SECONDS: '20' } : {})
    const { token } = await gateway.boundKey()
    upstream.answerNext(
      isBeforeHeaders
        ? buildStreamResponse(SSE_EVENTS, { headersAfterMs: PAUSE_MS })
        : buildStreamResponse([...SSE_EVENTS.slice(0, 3), PAUSE_MS, ...SSE_EVENTS.slice(3)]),
    )

    const response = await gateway.send(token, STREAMING_REQUEST)

    assertLedgerRow(gateway.ledger()[0], {
      completed: !hasTimeout,
      failure_reason: hasTimeout ? 'upstream-timeout' : null,
    })
    if (!hasTimeout) assert.deepEqual([response.complete, response.text], [true, SSE_EVENTS.join('')])
    else if (!isBeforeHeaders)
      assert.deepEqual([response.complete, response.text], [false, SSE_EVENTS.slice(0, 3).join('')])
    else {
      assertGatewayError(response, 504, 'upstream-timeout', 'retry')
      assert.match(response.text, /GATEWAY_UPSTREAM_TIMEOUT_SECONDS/)
    }
  },
})
