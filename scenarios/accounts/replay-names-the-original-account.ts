import assert from 'node:assert/strict'
import type { MintV3Input } from '../../src/protocol/mint.ts'
import { buildMintRequest, scenario } from '../../world/index.ts'
import { startWithAccounts } from './_support.ts'

const REQUESTS: Array<Partial<MintV3Input>> = [
  { mint_attempt_id: 'a', account_pool: ['first', 'second'] },
  { mint_attempt_id: 'b', account_pool: ['second', 'first'] },
  { mint_attempt_id: 'c', account_pool: ['first'], effective_model: 'glm-5.3', fallback_models: ['claude-haiku-4-5'] },
]

export default scenario({
  guarantee: 'A replayed mint reports the account and model of the original, whatever has changed since.',
  stores: ['file', 'postgres'],
  seeds: 1,
  async run(world) {
    const { gateway, accounts } = world
    await startWithAccounts(world, [{ id: 'first' }, { id: 'second' }])
    const mintAllRequests = () => Array.fromAsync(REQUESTS, async (request) => (await accounts.mint(request)).decision)
    const decisions = await mintAllRequests()
    assert.deepEqual(
      decisions.map(({ account_id }) => account_id),
      ['first', 'second', 'first'],
    )

    await accounts.setState('first', 'disabled')
    assert.deepEqual(await mintAllRequests(), decisions)
    accounts.configure([{ id: 'third' }])
    await gateway.start()
    assert.deepEqual(await mintAllRequests(), decisions)

    const changedPool = { ...buildMintRequest('a'), account_pool: ['second'] }
    assert.equal((await gateway.control('POST', '/control/v3/keys', changedPool)).status, 409)
  },
})
