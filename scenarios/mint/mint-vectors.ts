import assert from 'node:assert/strict'
import { readFixture, scenario } from '../../world/index.ts'

const VECTORS = readFixture('vectors/mint.jsonl')
  .trimEnd()
  .split('\n')
  .map((line) => JSON.parse(line))

const PROVIDER_DISABLED_ENVS = {
  anthropic: { GATEWAY_ANTHROPIC_BASE_URL: '', GATEWAY_ANTHROPIC_API_KEY: '' },
  'zai-harness': { GATEWAY_ZAI_HARNESS_BASE_URL: '', GATEWAY_ZAI_HARNESS_API_KEY: '' },
}

export default scenario({
  guarantee:
    'Each mint request gets the same outcome and decision id as in HydraFlow, and only a `selected` one gets a lease.',
  adr: ['0141 D2', '0141 D3'],
  proves: [
    'gateway-rechecks-literal-family',
    'other-remaps-pass',
    'repo-fields-must-agree',
    'unbindable-face-rejected',
    'non-canonical-repo-rejected',
    'missing-model-rejected',
    'unconfigured-account-holds',
    'only-selected-leases',
  ],
  seeds: 1,
  stores: ['file', 'postgres'],
  async run({ gateway, choose }) {
    const name = choose.each(
      'vector',
      VECTORS.map((vector) => vector.name),
    )
    const { configured_bindings, first, request, expect } = VECTORS.find((vector) => vector.name === name)
    const unconfiguredProvider = Object.entries(PROVIDER_DISABLED_ENVS).find(
      ([provider]) => !configured_bindings.includes(provider),
    )
    await gateway.start(unconfiguredProvider?.[1])
    if (first) await gateway.mint(first)

    const { status, json } = await gateway.control('POST', '/control/v2/keys', request)

    const actual = { status, ...json, ...json.decision }
    assert.deepEqual(Object.fromEntries(Object.keys(expect).map((key) => [key, actual[key]])), expect)
    assert.equal((await gateway.leases()).length, first || expect.outcome === 'selected' ? 1 : 0)
  },
})
