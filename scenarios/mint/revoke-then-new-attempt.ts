import assert from 'node:assert/strict'
import { buildMessageBody, buildMintRequest, MODEL, scenario } from '../../world/index.ts'

export default scenario({
  guarantee:
    "A client whose mint response was lost can revoke the key and start a new attempt; a revoke returns the key's receipt.",
  adr: ['0141 D3'],
  proves: ['revoke-then-new-attempt'],
  seeds: 5,
  stores: ['file', 'postgres'],
  async run({ gateway, network, race }) {
    network.loseReply(({ url }) => url === '/control/v2/keys')
    await assert.rejects(gateway.mint(buildMintRequest('att-1')))
    const replayResponse = await gateway.mint(buildMintRequest('att-1'))
    assert(replayResponse.credential_state === 'withheld-replay')

    const revokeResponses = await race(3, () => gateway.revoke(replayResponse.key_id))
    assert.equal(revokeResponses.filter(({ revoked }) => revoked).length, 1)
    assert.deepEqual(await gateway.mint(buildMintRequest('att-1')), replayResponse)
    const newKey = await gateway.boundKey({ mint_attempt_id: 'att-2' })
    assert.equal((await gateway.send(newKey.token)).status, 200)
    await gateway.send(newKey.token, { body: buildMessageBody('glm-5.3') })

    const [row] = gateway.ledger()
    assert.deepEqual((await gateway.revoke(newKey.key_id)).receipt, {
      requests: 2,
      models: [MODEL],
      refusals: { 'model-not-bound': 1 },
      input_tokens: row?.input_tokens,
      output_tokens: row?.output_tokens,
      cache_read_input_tokens: row?.cache_read_input_tokens,
      cache_creation_input_tokens: row?.cache_creation_input_tokens,
      cost_usd: row?.cost_usd,
      estimated_cost_usd: 0,
      total_cost_usd: 0.0089775,
      unpriced_requests: 0,
      in_flight_requests: 0,
      models_served: ['claude-sonnet-4-6'],
      accounts: ['legacy-anthropic'],
      upstream_errors: {},
      aborted_by: null,
    })
    assert.equal((await gateway.send(newKey.token)).status, 401)
    assert.deepEqual(await gateway.revoke('unknown'), { key_id: 'unknown', revoked: false, receipt: null })
  },
})
