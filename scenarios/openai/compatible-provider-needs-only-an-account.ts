import assert from 'node:assert/strict'
import { buildApiRequest, scenario } from '../../world/index.ts'
import { assertLedgerRow } from '../proxy/_support.ts'

const CASES = [
  // 1,250 input tokens and cache writes at $1.40, 300 cache reads at $0.26 and 340 output tokens at $4.40.
  { provider: 'zai', path: '/api/paas/v4', model: 'glm-5.3', cost: { cost_usd: 0.003324 } },
  { provider: 'vllm', path: '/v1', model: 'qwen3:8b', cost: { cost_usd: null, estimated_cost_usd: 0.02376 } },
  {
    provider: 'vllm',
    path: '/v1/',
    model: 'qwen3:8b',
    billing: 'flat_rate',
    cost: { cost_usd: 0, list_cost_usd: 0.02376 },
  },
] as const

export default scenario({
  guarantee: 'An OpenAI-compatible provider works from the accounts file alone, at any base path, and is metered.',
  seeds: 1,
  async run({ gateway, upstream, accounts, choose }) {
    const { path, model, cost, ...fields } = CASES[choose.each('provider', [0, 1, 2])]
    const base_url = upstream.addAccountHost('compatible', fields.provider) + path
    accounts.configure([{ id: 'compatible', base_url, apis: ['openai-chat'], models: [model], ...fields }])
    const { token } = await accounts.mintKey({ api: 'openai-chat', effective_model: model })

    const response = await gateway.send(token, buildApiRequest('openai-chat', model, { stream: true }))

    assert.equal(response.status, 200)
    assert.equal(upstream.requests[0]?.url, `${path.replace(/\/$/, '')}/chat/completions`)
    assertLedgerRow(gateway.ledger()[0], { upstream_provider: fields.provider, usage_complete: true, ...cost })
  },
})
