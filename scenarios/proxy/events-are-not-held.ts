import assert from 'node:assert/strict'
import { formatSseEvent, scenario } from '../../world/index.ts'
import { buildStreamResponse, SSE_EVENTS, STREAMING_REQUEST } from './_support.ts'

const EVENT_INTERVAL_MS = 10_000
const UPSTREAM_EVENTS = SSE_EVENTS.toSpliced(1, 0, formatSseEvent({ type: 'ping' }))

export default scenario({
  guarantee:
    'Headers and every SSE event, including pings and the last event, are relayed without waiting for later data.',
  async run({ gateway, upstream, sleep }) {
    const { token } = await gateway.boundKey()
    upstream.answerNext(
      buildStreamResponse([...UPSTREAM_EVENTS.flatMap((event) => [EVENT_INTERVAL_MS, event]), EVENT_INTERVAL_MS]),
    )
    const call = gateway.open(token)
    call.outgoing.end(JSON.stringify(STREAMING_REQUEST.body))
    let received = ''
    const head = await call.head
    head.on('data', (bytes) => {
      received += bytes
    })

    await sleep(EVENT_INTERVAL_MS / 2)
    for (let eventCount = 0; eventCount <= UPSTREAM_EVENTS.length; eventCount++) {
      assert.equal(received, UPSTREAM_EVENTS.slice(0, eventCount).join(''))
      // A client may treat `message_stop` as the end, so the row must be written before the connection closes.
      assert.equal(gateway.ledger().length, eventCount === UPSTREAM_EVENTS.length ? 1 : 0)
      await sleep(EVENT_INTERVAL_MS)
    }
    assert(head.complete)
  },
})
