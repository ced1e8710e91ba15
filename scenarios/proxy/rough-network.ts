import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { buildPaddedBody, buildStreamResponse, COST_USD, JSON_HEADERS, SSE_EVENTS } from './_support.ts'

export default scenario({
  guarantee:
    'Under random connection resets, every request terminates with one ledger row, and every complete response is priced.',
  sometimes: ['completed', 'client-aborted', 'upstream-error'],
  seeds: 20,
  async run({ gateway, upstream, choose, race, weather, sleep, reached }) {
    const keys = [await gateway.boundKey(), await gateway.unboundKey()]
    upstream.answerAll(() =>
      buildStreamResponse(SSE_EVENTS.flatMap((event) => [event, choose.oneOf('gap', [0, 1, 30])])),
    )
    weather({ reset: 0.03 })

    const responses = await race(6, (index) => {
      const body = buildPaddedBody(choose.oneOf('size', [500, 20_000, 150_000]) + index)
      return gateway.send(keys[index % 2]?.token ?? '', { body, headers: JSON_HEADERS }).catch(() => null)
    })
    weather('calm')
    await sleep(5000)

    const completeResponses = responses.filter((response) => response?.status === 200 && response.complete)
    for (const response of completeResponses) assert.equal(response?.text, SSE_EVENTS.join(''))
    const rows = gateway.ledger()
    for (const { status, cost_usd } of rows) {
      reached(status)
      // A reset during the upload is not billed. The cost-equals-bill invariant checks which rows may cost 0.
      assert(status === 'completed' ? cost_usd === COST_USD : !cost_usd, `a ${status} row costs ${cost_usd}`)
    }
    assert(rows.filter(({ completed }) => completed).length >= completeResponses.length)
    assert(rows.length >= upstream.requests.length)
    assert.equal((await gateway.getActiveRoutes()).in_flight_count, 0)
  },
})
