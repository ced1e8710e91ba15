import assert from 'node:assert/strict'
import { buildMintRequest, readFixture, scenario } from '../../world/index.ts'
import { MINT_LOG_PATH } from './_support.ts'

// Written by version 0.1.0 with sequential key ids and all-zero secrets. Never regenerate this fixture.
const MINT_LOG_V1 = readFixture('mint-log-v1.jsonl')
const buildToken = (digit: string) => `hfgw_01Q3DCBD00${digit.repeat(16)}.${'A'.repeat(43)}`

export default scenario({
  guarantee: 'A mint log in format version 1 still opens, with its keys, revocations and attempts.',
  seeds: 1,
  async run({ gateway }) {
    gateway.host.files.write(MINT_LOG_PATH, MINT_LOG_V1)

    const statuses = []
    for (const digit of ['1', '2', '3']) statuses.push((await gateway.send(buildToken(digit))).status)

    assert.deepEqual(statuses, [200, 200, 401])
    for (const id of ['live', 'revoked']) {
      assert.equal((await gateway.mint(buildMintRequest(id))).credential_state, 'withheld-replay')
    }
    assert.equal(
      (await gateway.mint(buildMintRequest('held', { effective_model: 'glm-5.3' }))).decision.outcome,
      'held',
    )
  },
})
