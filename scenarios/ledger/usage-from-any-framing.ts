import assert from 'node:assert/strict'
import { formatSseEvent, MODEL, scenario } from '../../world/index.ts'
import { assertLedgerRow, buildStreamResponse, STREAMING_REQUEST } from '../proxy/_support.ts'

const CACHE_CREATION_USAGE = { ephemeral_5m_input_tokens: 100, ephemeral_1h_input_tokens: 2000 }
const INITIAL_USAGE = {
  input_tokens: 10,
  cache_read_input_tokens: 500,
  cache_creation_input_tokens: 2100,
  output_tokens: 1,
}
const FINAL_USAGE_VARIANTS = [
  { ...INITIAL_USAGE, output_tokens: 40 },
  { input_tokens: null, output_tokens: 40 },
  { input_tokens: 0, cache_read_input_tokens: 0, cache_creation_input_tokens: 0, output_tokens: 40 },
]

export default scenario({
  guarantee:
    'For any SSE framing and chunking, the client gets the same bytes and the row has the usage, with 1-hour cache pricing.',
  seeds: 3,
  stores: ['file', 'postgres'],
  async run({ gateway, upstream, choose }) {
    const { token } = await gateway.boundKey()
    const variant = choose.each('variant', [0, 1, 2])
    const text = [
      {
        type: 'message_start',
        message: { model: MODEL, usage: { ...INITIAL_USAGE, cache_creation: CACHE_CREATION_USAGE } },
      },
      { type: 'content_block_delta', delta: { text: '한🙂' } },
      { type: 'message_delta', usage: FINAL_USAGE_VARIANTS[variant] },
      { type: 'message_stop' },
    ]
      .map(formatSseEvent)
      .join('')
      .replaceAll('\n', ['\n', '\r\n', '\r'][variant] ?? '')
      .replaceAll('data: ', variant === 1 ? 'data: ' : 'data:')
    upstream.answerNext(buildStreamResponse([...Buffer.from(text)].flatMap((byte) => [Uint8Array.of(byte), 1])))

    const response = await gateway.send(token, STREAMING_REQUEST)

    assert.equal(response.text, text)
    assertLedgerRow(gateway.ledger()[0], {
      status: 'completed',
      input_tokens: 10,
      cache_read_input_tokens: 500,
      cache_creation_input_tokens: 2100,
      cache_creation_1h_input_tokens: 2000,
      output_tokens: 40,
      // Tokens and price per million tokens: 10 at $3, 500 at $0.30, 100 at $3.75, 2,000 at $6 and 40 at $15.
      cost_usd: 0.013155,
    })
  },
})
