import assert from 'node:assert/strict'
import { OPENAI_MODEL, scenario } from '../../world/index.ts'
import { COST_USD } from '../proxy/_support.ts'
import { shareAccounts } from '../spawn/_support.ts'
import { OPENAI_COST_USD } from './_support.ts'

const CASES = [
  ['openai-responses', { argv: ['codex', 'exec', '-m', OPENAI_MODEL] }],
  ['openai-responses', { argv: ['opencode', 'run', '-m', `openai/${OPENAI_MODEL}`] }],
  ['openai-chat', { argv: ['opencode', 'run', '-m', `openai/${OPENAI_MODEL}`], api: 'openai-chat' }],
  ['anthropic-messages', { argv: ['opencode', 'run', '-m', 'anthropic/claude-sonnet-4-6'] }],
  ['openai-chat', { argv: ['agent', '--model', OPENAI_MODEL], provider: 'gateway' }],
] as const

export default scenario({
  guarantee:
    "Codex, opencode and an OpenAI SDK program reach the gateway, and each receipt equals the provider's bill.",
  seeds: 1,
  async run(world) {
    const { factory, gateway, upstream, choose } = world
    await shareAccounts(world, [{ id: 'anthropic' }, { id: 'openai', provider: 'openai' }])
    if (choose.each('armed', [false, true])) await factory.arm()

    for (const [api, { argv, ...options }] of CASES) {
      const { receipt } = await factory.spawn({ argv: [...argv], ...options })

      const expectedUsd = api === 'anthropic-messages' ? COST_USD : OPENAI_COST_USD
      assert.deepEqual([receipt?.requests, receipt?.cost_usd, gateway.ledger().at(-1)?.api], [1, expectedUsd, api])
      assert.equal(upstream.requests.at(-1)?.billUsd?.toFixed(9), expectedUsd.toFixed(9))
    }
  },
})
