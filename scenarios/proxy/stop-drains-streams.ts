import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { assertGatewayError, buildStreamResponse, REQUEST_BODY, SSE_EVENTS, STREAMING_REQUEST } from './_support.ts'

const buildPausedStream = (pauseMs: number) =>
  buildStreamResponse([...SSE_EVENTS.slice(0, 3), pauseMs, ...SSE_EVENTS.slice(3)])

export default scenario({
  guarantee:
    'Shutdown drains streams until its deadline and aborts the rest; every request then has a durable ledger row.',
  async run({ gateway, upstream, sleep, elapsedMs }) {
    await gateway.start({ GATEWAY_DRAIN_SECONDS: '30' })
    const { token } = await gateway.boundKey()
    const responses = []
    for (const mockResponse of [
      buildPausedStream(20_000),
      buildPausedStream(90_000),
      buildStreamResponse(SSE_EVENTS, { headersAfterMs: 90_000 }),
    ]) {
      upstream.answerNext(mockResponse)
      responses.push(gateway.send(token, STREAMING_REQUEST))
      await sleep(1000)
    }
    const upload = gateway.open(token)
    upload.outgoing.write(REQUEST_BODY)
    await sleep(1000)

    const startMs = elapsedMs()
    await gateway.stop()

    assert(elapsedMs() - startMs < 32_000)
    const [completedResponse, abortedResponse, deadlineResponse] = await Promise.all(responses)
    assert.deepEqual(
      [completedResponse?.complete, completedResponse?.text, abortedResponse?.complete],
      [true, SSE_EVENTS.join(''), false],
    )
    assert(deadlineResponse)
    assertGatewayError(deadlineResponse, 503, 'drain-deadline', 'retry')
    assertGatewayError(await upload.readResponse(), 503, 'gateway-stopping', 'retry')
    gateway.host.powerCut('all')
    assert.deepEqual(
      gateway.ledger().map((row) => row.failure_reason ?? row.refusal_reason ?? row.status),
      ['completed', 'drain-deadline', 'drain-deadline', 'gateway-stopping'],
    )
  },
})
