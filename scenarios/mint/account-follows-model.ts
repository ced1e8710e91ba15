import assert from 'node:assert/strict'
import { buildMessageBody, scenario } from '../../world/index.ts'

const PROVIDER_BY_MODEL = {
  'claude-opus-4-8': 'anthropic',
  'glm-5.3': 'zai-harness',
  ' GLM-5.2 ': 'zai-harness',
  'kimi-k2': 'anthropic',
  'zai.glm-5.3': 'anthropic',
}

export default scenario({
  guarantee:
    'The model alone selects one of the two accounts, and the key retains its policy lineage across a restart.',
  adr: ['0141 D3', '0141 D4', '0141 Non-goals'],
  proves: ['account-follows-model', 'two-accounts-only', 'binding-carries-lineage'],
  seeds: 2,
  stores: ['file', 'postgres'],
  async run({ gateway, upstream }) {
    const lineage = { policy_id: 'pin', policy_revision: 7, snapshot_hash: 'sha256:07', route_decision_id: 'dec_7' }
    for (const [model, provider] of Object.entries(PROVIDER_BY_MODEL)) {
      const key = await gateway.boundKey({ effective_model: model, ...lineage })
      await gateway.start()
      await gateway.send(key.token, { body: buildMessageBody(model.trim()) })

      const [lease] = await gateway.leases()
      const row = gateway.ledger().at(-1)
      assert.deepEqual(lease, { ...lease, ...lineage, account_id: `legacy-${provider}`, effective_model: model.trim() })
      assert.equal(upstream.requests.at(-1)?.lane, provider)
      assert.deepEqual(
        [row?.key_id, row?.policy_id, row?.policy_revision, row?.route_decision_id, row?.mint_decision_id],
        [key.key_id, 'pin', 7, 'dec_7', lease?.mint_decision_id],
      )
      await gateway.revoke(key.key_id)
    }

    const { accounts } = (await gateway.control('GET', '/control/v2/accounts')).json
    assert.deepEqual(
      accounts.map((account: { account_id: string }) => account.account_id),
      ['legacy-anthropic', 'legacy-zai-harness'],
    )
  },
})
