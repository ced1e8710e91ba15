import assert from 'node:assert/strict'
import { formatSseEvent, scenario } from '../../world/index.ts'
import { assertLedgerRow, buildStreamResponse, COST_USD, SSE_EVENTS, STREAMING_REQUEST } from './_support.ts'

const buildDeltaEvent = (length: number) =>
  formatSseEvent({ type: 'content_block_delta', delta: { text: 'x'.repeat(length) } })
// Each filler is several times the total buffer capacity between the upstream and the client (about 0.5 MB, measured on
// Node 24).
const FILLERS = {
  events: { chunk: buildDeltaEvent(32_000), count: 72, gapMs: 0 },
  'small events, one at a time': { chunk: buildDeltaEvent(4000), count: 400, gapMs: 100 },
  'no newline': { chunk: 'x'.repeat(32_000), count: 72, gapMs: 0 },
}

export default scenario({
  guarantee:
    'A client that stops reading applies backpressure to the upstream, and receives every byte when it resumes.',
  seeds: 3,
  async run({ gateway, upstream, choose, sleep, network }) {
    const { token } = await gateway.boundKey()
    const { chunk, count, gapMs } = FILLERS[choose.each('filler', Object.keys(FILLERS)) as keyof typeof FILLERS]
    const body = SSE_EVENTS.toSpliced(3, 0, ...Array(count).fill(chunk), '\n\n')
    upstream.answerNext(buildStreamResponse(gapMs ? body.flatMap((part) => [part, gapMs]) : body))
    const call = gateway.open(token)
    call.outgoing.end(JSON.stringify(STREAMING_REQUEST.body))

    await call.head
    await sleep(60_000)

    const writtenChunkCount = network.exchanges.find(({ from }) => from === 'gateway')?.response.length
    assert(
      writtenChunkCount && writtenChunkCount < count / 2,
      `the upstream wrote ${writtenChunkCount} chunks while the client was not reading`,
    )
    assert((await call.readResponse()).text === body.join(''), 'the response body differs from the upstream body')
    assertLedgerRow(gateway.ledger()[0], { status: 'completed', cost_usd: COST_USD })
  },
})
