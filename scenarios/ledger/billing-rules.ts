import assert from 'node:assert/strict'
import type { LedgerRow } from '../../src/protocol/ledger.ts'
import { buildJsonResponse, formatSseEvent, MODEL, scenario } from '../../world/index.ts'
import { assertLedgerRow, buildStreamResponse } from '../proxy/_support.ts'

const FALLBACK_MODEL = 'claude-opus-4-8'
const USAGE = { input_tokens: 1000, output_tokens: 200 }
const NO_OUTPUT = { input_tokens: 1000, output_tokens: 0 }

const buildRefusal = (category: string | null, usage: object) => ({
  usage,
  stop_reason: 'refusal',
  stop_details: { type: 'refusal', category },
})

/** The top-level counts are those of the model that answered. */
const buildFallback = (category: string, declinedUsage: object) => ({
  content: [{ type: 'fallback', from: { model: MODEL }, to: { model: FALLBACK_MODEL }, trigger: { category } }],
  usage: {
    ...USAGE,
    iterations: [
      { type: 'message', model: MODEL, ...declinedUsage },
      { type: 'fallback_message', model: FALLBACK_MODEL, ...USAGE },
    ],
  },
})

type Message = { usage: object; content?: object[] }

// `MODEL` costs $3 in and $15 out per million tokens, and `FALLBACK_MODEL` $5 and $25.
const CASES: Array<[message: Message, expected: Partial<LedgerRow>]> = [
  [{ usage: USAGE }, { cost_usd: 0.006, usage_items: undefined }],
  [{ usage: { ...USAGE, inference_geo: 'us' } }, { cost_usd: 0.0066 }],
  [{ usage: { ...USAGE, server_tool_use: { web_search_requests: 1 } } }, { cost_usd: 0.016 }],
  [{ usage: { ...USAGE, speed: 'fast' } }, { cost_usd: null, estimated_cost_usd: 0.016, usage_complete: true }],
  [buildRefusal('cyber', NO_OUTPUT), { cost_usd: 0, input_tokens: 1000 }],
  [buildRefusal(null, NO_OUTPUT), { cost_usd: 0 }],
  [buildRefusal('bio', NO_OUTPUT), { cost_usd: 0.003 }],
  [buildRefusal('cyber', USAGE), { cost_usd: 0.006 }],
  [
    {
      usage: {
        ...USAGE,
        iterations: [
          { type: 'compaction', input_tokens: 90_000, output_tokens: 2000 },
          { type: 'message', ...USAGE },
        ],
      },
    },
    { cost_usd: 0.306, input_tokens: 91_000, output_tokens: 2200 },
  ],
  [
    { usage: { ...USAGE, iterations: [{ type: 'advisor_message', model: FALLBACK_MODEL, ...USAGE }] } },
    { cost_usd: 0.016, model_served: MODEL },
  ],
  [
    {
      usage: {
        ...USAGE,
        cache_creation_input_tokens: 1000,
        iterations: [{ type: 'message', ...USAGE, cache_creation: { ephemeral_1h_input_tokens: 1000 } }],
      },
    },
    { cost_usd: 0.012, cache_creation_1h_input_tokens: 1000 },
  ],
  [buildFallback('cyber', NO_OUTPUT), { cost_usd: 0.01, model_served: FALLBACK_MODEL }],
  [buildFallback('bio', NO_OUTPUT), { cost_usd: 0.013, input_tokens: 2000 }],
  [buildFallback('cyber', USAGE), { cost_usd: 0.016 }],
]

function buildEvents({ usage, content = [], ...delta }: Message): string[] {
  return [
    { type: 'message_start', message: { model: MODEL, usage: { ...usage, output_tokens: 0, iterations: null } } },
    ...content.map((content_block) => ({ type: 'content_block_start', content_block })),
    { type: 'message_delta', delta, usage },
    { type: 'message_stop' },
  ].map(formatSseEvent)
}

export default scenario({
  guarantee: 'Regions, searches, refusals, compaction, advisors and fallbacks are priced as Anthropic bills them.',
  seeds: 1,
  async run({ gateway, upstream, choose }) {
    const { token } = await gateway.unboundKey()
    const isStreamed = choose.each('streamed', [false, true])

    for (const [message, expected] of CASES) {
      upstream.answerNext(
        isStreamed ? buildStreamResponse(buildEvents(message)) : buildJsonResponse(200, { model: MODEL, ...message }),
      )
      assert.equal((await gateway.send(token)).status, 200)
      assertLedgerRow(gateway.ledger().at(-1), { status: 'completed', ...expected })
    }
  },
})
