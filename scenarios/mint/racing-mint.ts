import assert from 'node:assert/strict'
import { buildMintRequest, scenario } from '../../world/index.ts'

export default scenario({
  guarantee: 'In every interleaving of concurrent requests with one mint_attempt_id, exactly one gets a key.',
  adr: ['0141 D3'],
  proves: ['racing-mint'],
  stores: ['file', 'postgres'],
  async run({ gateway, choose, race }) {
    const requestCount = choose.between('copies', 2, 6)

    const responses = await race(requestCount, () => gateway.mint(buildMintRequest('att-1')))

    assert.equal(responses.filter((response) => response.token).length, 1)
    const leases = await gateway.leases()
    assert.equal(leases.length, 1)
    for (const response of responses) assert.equal(response.key_id, leases[0]?.key_id)
  },
})
