import assert from 'node:assert/strict'
import type { MintV2Input } from '../../src/protocol/mint.ts'
import { buildMintRequest, scenario } from '../../world/index.ts'

const ZAI_DISABLED_ENV = { GATEWAY_ZAI_HARNESS_BASE_URL: '', GATEWAY_ZAI_HARNESS_API_KEY: '' }

const ATTEMPTS = {
  selected: buildMintRequest('att-1'),
  held: buildMintRequest('att-1', { effective_model: 'glm-5.3' }),
  rejected: buildMintRequest('att-1', { ttl_seconds: 86_401 }),
}

export default scenario({
  guarantee:
    'While a mint attempt is retained, a replay returns the same decision without the token, including after a restart.',
  adr: ['0141 D3', '0141 Consequences'],
  proves: ['every-outcome-recorded', 'replay-withholds-token', 'signature-is-canonical', 'restart-remembers-attempts'],
  seeds: 2,
  stores: ['file', 'postgres'],
  async run({ gateway, choose, sleep }) {
    const outcome = choose.each('outcome', ['selected', 'held', 'rejected'])
    const interruption = choose.each('between', ['nothing', 'restart', 'kill', 'power cut'])
    const originalEnv = gateway.env
    await gateway.start(ZAI_DISABLED_ENV)
    const first = await gateway.mint(ATTEMPTS[outcome])
    assert.equal(first.decision.outcome, outcome)

    await sleep(5000)
    if (interruption === 'kill') gateway.kill()
    if (interruption === 'power cut') gateway.host.powerCut()
    // With these settings, re-evaluating any of the three `ATTEMPTS` would issue a key.
    if (interruption !== 'nothing') await gateway.start({ ...originalEnv, GATEWAY_MAX_KEY_TTL_SECONDS: '90000' })
    const equivalentRequest = Object.fromEntries(Object.entries({ ...ATTEMPTS[outcome], policy_id: null }).reverse())
    const replay = await gateway.mint(equivalentRequest as MintV2Input)

    const credential_state = outcome === 'selected' ? 'withheld-replay' : 'not-applicable'
    assert.deepEqual(replay, { ...first, credential_state, token: null, expires_at: null })
    assert.equal((await gateway.leases()).length, first.token ? 1 : 0)
    if (first.token) assert.equal((await gateway.send(first.token)).status, 200)
  },
})
