import assert from 'node:assert/strict'
import { buildMessageBody, buildMessageEvents, EVENT_STREAM_HEADERS, MODEL, scenario } from '../../world/index.ts'

export default scenario({
  guarantee:
    'During shutdown, a request is served completely or its connection closes with no response, so a load balancer can retry it.',
  seeds: 5,
  stores: ['file', 'postgres'],
  async run({ gateway, upstream, sleep, until }) {
    const { token } = await gateway.boundKey()
    const body = buildMessageBody(MODEL, { stream: true })
    const [firstEvent = '', ...remainingEvents] = buildMessageEvents(MODEL)
    upstream.answerNext(
      ...[2000, 20_000].map((pauseMs) => ({
        headers: EVENT_STREAM_HEADERS,
        body: [firstEvent, pauseMs, ...remainingEvents],
      })),
    )
    const streams = [1, 2].map(() => gateway.send(token, { body, keepAlive: true }))
    await until(() => upstream.requests.length === 2)
    await sleep(1000)

    const pendingShutdown = gateway.stop()
    await Promise.race(streams)
    const nextResponse = await gateway.send(token, { keepAlive: true }).catch(() => null)

    assert.equal(nextResponse?.status ?? 200, 200)
    for (const { complete, text } of await Promise.all(streams)) assert(complete && text.includes('message_stop'))
    await pendingShutdown
  },
})
