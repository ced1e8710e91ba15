import assert from 'node:assert/strict'
import { buildApiRequest, buildChatEvents, OPENAI_MODEL, scenario } from '../../world/index.ts'
import { assertLedgerRow } from '../proxy/_support.ts'
import { mintOpenAiKey, OPENAI_COST_USD } from './_support.ts'

const STREAM_OPTIONS = [undefined, { include_usage: false }, { include_obfuscation: false }, { include_usage: true }]

export default scenario({
  guarantee: 'A Chat stream reports its usage to the gateway, and to the client only if the client asked for it.',
  seeds: 3,
  async run(world) {
    const { gateway, upstream, choose } = world
    const boundKey = await mintOpenAiKey(world, 'openai-chat')
    const { token } =
      choose.each('key', ['bound', 'unbound']) === 'bound'
        ? boundKey
        : await gateway.unboundKey({ provider_binding: 'openai' })
    const eventsWithUsage = buildChatEvents(OPENAI_MODEL, true)

    for (const stream_options of STREAM_OPTIONS) {
      const request = buildApiRequest('openai-chat', OPENAI_MODEL, { stream: true, stream_options })
      const response = await gateway.send(token, request)

      assert.equal(upstream.requests.at(-1)?.url, request.path)
      assert.deepEqual(JSON.parse(String(upstream.requests.at(-1)?.body)), {
        ...request.body,
        stream_options: { ...stream_options, include_usage: true },
      })
      const expectedEvents = stream_options?.include_usage ? eventsWithUsage : eventsWithUsage.toSpliced(-2, 1)
      assert.deepEqual([response.text, response.complete], [expectedEvents.join(''), true])
      assertLedgerRow(gateway.ledger().at(-1), { status: 'completed', cost_usd: OPENAI_COST_USD })
    }
  },
})
