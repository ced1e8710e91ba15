import assert from 'node:assert/strict'
import {
  buildErrorResponse,
  buildJsonResponse,
  buildMessageResponse,
  formatSseEvent,
  MODEL,
  type MockResponse,
  scenario,
} from '../../world/index.ts'
import { assertLedgerRow, buildStreamResponse, COST_USD } from '../proxy/_support.ts'

const BODY_BYTES = 4000
const START_EVENT = formatSseEvent({
  type: 'message_start',
  message: { model: MODEL, usage: { input_tokens: 400_000, output_tokens: 0 } },
})
const TEXT_EVENT = formatSseEvent({ type: 'content_block_delta', delta: { text: 'x'.repeat(400) } })
const THINKING_EVENT = formatSseEvent({ type: 'content_block_start', content_block: { thinking: '' } })
const ERROR = buildErrorResponse('overloaded_error', 'Overloaded')

const buildStall = (...events: string[]) => buildStreamResponse(events, { termination: 'stall' })

// The client leaves after 10 s. `MODEL` costs $3 in and $15 out per million tokens.
const CASES: Array<[name: string, fields: object, response: MockResponse, expectedUsd: number]> = [
  ['the reported input', {}, buildStall(START_EVENT), 1.2],
  ['4 bytes of text as a token', {}, buildStall(START_EVENT, TEXT_EVENT, TEXT_EVENT), 1.203],
  ['50 tokens a second of thinking', {}, buildStall(START_EVENT, THINKING_EVENT), 1.2075],
  ['at most the output limit', { max_tokens: 100 }, buildStall(START_EVENT, THINKING_EVENT), 1.2015],
  ['4 bytes of the body as a token', {}, { headersAfterMs: 60_000 }, 0.003],
  ['50 tokens a second if not streamed', { stream: false }, { headersAfterMs: 60_000 }, 0.0105],
  ['the fallback rate for an unknown model', { model: 'claude-unheard-of' }, { headersAfterMs: 60_000 }, 0.008],
]

export default scenario({
  guarantee: 'A request that may be billed but has no final usage gets an estimate, and a failed one costs exactly 0.',
  seeds: 1,
  async run({ gateway, upstream, sleep }) {
    const { token } = await gateway.unboundKey()

    for (const [name, fields, response, expectedUsd] of CASES) {
      upstream.answerNext(response)
      const call = gateway.open(token)
      call.outgoing.end(JSON.stringify({ model: MODEL, max_tokens: 1024, stream: true, ...fields }).padEnd(BODY_BYTES))
      await sleep(10_000)
      call.outgoing.destroy()
      await sleep(1000)
      const row = gateway.ledger().at(-1)
      assertLedgerRow(row, { status: 'client-aborted', cost_usd: null, output_tokens: 0 })
      assert(Math.abs(Number(row?.estimated_cost_usd) - expectedUsd) < 0.0002, `${name}: ${row?.estimated_cost_usd}`)
    }

    upstream.answerNext(buildJsonResponse(200, buildMessageResponse('an-internal-id')))
    await gateway.send(token)
    assertLedgerRow(gateway.ledger().at(-1), { cost_usd: null, estimated_cost_usd: COST_USD })

    const failures = [429, 500, 200].map((status) => buildJsonResponse(status, ERROR))
    for (const response of [...failures, buildStreamResponse([formatSseEvent(ERROR)])]) {
      upstream.answerNext(response)
      await gateway.send(token)
      assertLedgerRow(gateway.ledger().at(-1), { status: 'upstream-error', cost_usd: 0, estimated_cost_usd: null })
    }
  },
})
