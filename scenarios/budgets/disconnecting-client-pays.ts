import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { buildStreamResponse, INPUT_COST_USD, SSE_EVENTS, STREAMING_REQUEST } from '../proxy/_support.ts'
import { assertExhausted } from './_support.ts'

export default scenario({
  guarantee: 'A client that disconnects before the end of each response is charged, and exhausts its budget.',
  seeds: 1,
  async run({ gateway, budgets, upstream, sleep, until }) {
    await budgets.set({ id: 'team', limit_usd: 3 * INPUT_COST_USD })
    const { token } = await gateway.boundKey()
    upstream.answerAll(() => buildStreamResponse(SSE_EVENTS.slice(0, 3), { termination: 'stall' }))

    for (const rowCount of [1, 2, 3]) {
      const request = gateway.open(token)
      request.outgoing.end(JSON.stringify(STREAMING_REQUEST.body))
      assert.equal((await request.head).statusCode, 200)
      await sleep(1000)
      request.outgoing.destroy()
      await until(() => gateway.ledger().length === rowCount, 50)
    }

    assertExhausted(await gateway.send(token))
    assert.equal(upstream.requests.length, 3)
  },
})
