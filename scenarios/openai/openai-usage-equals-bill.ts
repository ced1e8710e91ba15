import assert from 'node:assert/strict'
import { buildApiRequest, buildResponsesEvents, DEFAULT_USAGE, OPENAI_MODEL, scenario } from '../../world/index.ts'
import { assertLedgerRow, buildStreamResponse } from '../proxy/_support.ts'
import { mintOpenAiKey, OPENAI_APIS, OPENAI_COST_USD } from './_support.ts'

export default scenario({
  guarantee:
    'On both OpenAI APIs, streamed or not, a request has one row that bills cache reads and writes exactly once.',
  seeds: 3,
  async run(world) {
    const { gateway, upstream, choose } = world
    const api = choose.each('api', OPENAI_APIS)
    const { token } = await mintOpenAiKey(world, api)

    for (const stream of [false, true]) {
      const request = buildApiRequest(api, OPENAI_MODEL, { stream })
      const response = await gateway.send(token, request)
      assert.deepEqual([response.status, response.complete], [200, true])
      assert.equal(upstream.requests.at(-1)?.url, request.path)
      assertLedgerRow(gateway.ledger().at(-1), {
        ...DEFAULT_USAGE,
        api,
        status: 'completed',
        account_id: 'first',
        upstream_provider: 'openai',
        upstream_request_id: upstream.requests.at(-1)?.requestId,
        cost_usd: OPENAI_COST_USD,
      })
    }
    assert.equal(gateway.ledger().length, 2)
    if (api !== 'openai-responses') return

    const request = buildApiRequest(api, OPENAI_MODEL, { stream: true })
    upstream.answerNext(
      buildStreamResponse(buildResponsesEvents(OPENAI_MODEL, DEFAULT_USAGE, { service_tier: 'priority' })),
    )
    await gateway.send(token, request)
    assertLedgerRow(gateway.ledger().at(-1), { cost_usd: OPENAI_COST_USD * 2 })

    await gateway.send(token, { ...request, path: '/v1/responses/input_tokens' })
    assertLedgerRow(gateway.ledger().at(-1), { status: 'completed', cost_usd: 0 })

    upstream.answerNext(
      buildStreamResponse([...buildResponsesEvents(OPENAI_MODEL).slice(0, -1), 10_000], { termination: 'reset' }),
    )
    assert(!(await gateway.send(token, request)).complete)
    // Ten seconds of hidden reasoning count as 500 tokens, at $10 per million.
    assert(Math.abs(Number(gateway.ledger().at(-1)?.estimated_cost_usd) - 0.005) < 0.0005)
  },
})
