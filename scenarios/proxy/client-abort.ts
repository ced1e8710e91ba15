import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import {
  assertLedgerRow,
  buildStreamResponse,
  mintBoundOrUnboundKey,
  SSE_EVENTS,
  STREAMING_REQUEST,
} from './_support.ts'

const STREAMING_BODY = JSON.stringify(STREAMING_REQUEST.body)
const EVENT_COUNT_BY_ABORT_POINT = {
  'in the upload': 0,
  'before headers': 0,
  'after the start': 1,
  'after three deltas': 5,
}

export default scenario({
  guarantee:
    'When a client disconnects, the upstream request is aborted promptly and gets one client-aborted row with an estimated cost.',
  seeds: 5,
  async run(world) {
    const { gateway, upstream, choose, sleep } = world
    const { token } = await mintBoundOrUnboundKey(world)
    const abortPoint = choose.each(
      'moment',
      Object.keys(EVENT_COUNT_BY_ABORT_POINT),
    ) as keyof typeof EVENT_COUNT_BY_ABORT_POINT
    const eventCount = EVENT_COUNT_BY_ABORT_POINT[abortPoint]
    upstream.answerNext(
      buildStreamResponse(SSE_EVENTS.slice(0, eventCount), {
        termination: 'stall',
        headersAfterMs: eventCount ? 0 : 60_000,
      }),
    )
    const call = gateway.open(token)
    if (abortPoint === 'in the upload') call.outgoing.write(STREAMING_BODY.slice(0, 20))
    else call.outgoing.end(STREAMING_BODY)
    await sleep(2000)
    assert.equal((await gateway.getActiveRoutes()).in_flight_count, 1)

    call.outgoing.destroy()
    await sleep(500)

    assert(upstream.requests.every(({ state }) => state === 'abandoned'))
    assert.equal(gateway.ledger().length, 1)
    const isBillable = abortPoint !== 'in the upload'
    assertLedgerRow(gateway.ledger()[0], {
      status: 'client-aborted',
      status_code: eventCount ? 200 : 499,
      input_tokens: eventCount ? 1200 : 0,
      cost_usd: isBillable ? null : 0,
      cost_unknown: isBillable,
    })
    assert.equal(Number(gateway.ledger()[0]?.estimated_cost_usd) > 0, isBillable)
    assert.equal((await gateway.getActiveRoutes()).in_flight_count, 0)
  },
})
