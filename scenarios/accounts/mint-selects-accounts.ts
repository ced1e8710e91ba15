import assert from 'node:assert/strict'
import type { MintV3Input } from '../../src/protocol/mint.ts'
import { buildMintRequest, buildUnboundMintRequest, MODEL, REPO, scenario } from '../../world/index.ts'
import { startWithAccounts } from './_support.ts'

const OPUS = 'claude-opus-4-8'
const OPUS_FAMILY = {
  requirement_kind: 'literal_family',
  requirement_value: 'claude-opus',
  effective_model: OPUS,
} as const

export default scenario({
  guarantee:
    "A mint binds the first account that the gateway's file allows for its repository, model and API; a pool only narrows and orders.",
  seeds: 1,
  async run(world) {
    const { gateway, accounts } = world
    await startWithAccounts(world, [
      { id: 'keyless', api_key_file: '/config/keys/absent' },
      { id: 'foreign', repo_ids: ['other/*'] },
      { id: 'reseller', provider: 'reseller', apis: ['anthropic-messages'], models: ['claude-opus-*'] },
      { id: 'team', repo_ids: ['Acme/*'] },
      { id: 'shared' },
      { id: 'zai', provider: 'zai-harness' },
      { id: 'gpt', provider: 'openai' },
    ])
    const expectedDecisions: Array<[Partial<MintV3Input>, string]> = [
      [{}, `team ${MODEL}`],
      [{ repo: 'third/x', repo_slug: 'third-x' }, `shared ${MODEL}`],
      [{ account_pool: ['unknown', 'foreign', 'shared', 'team'] }, `shared ${MODEL}`],
      [{ account_pool: ['foreign', 'zai'] }, 'account-not-configured'],
      [{ account_pool: ['keyless'] }, 'account-not-configured'],
      [{ effective_model: OPUS }, `reseller ${OPUS}`],
      [OPUS_FAMILY, `team ${OPUS}`],
      [{ ...OPUS_FAMILY, fallback_models: [MODEL] }, 'literal-family-unsatisfiable'],
      [{ effective_model: 'gpt-5' }, 'account-not-configured'],
      [{ effective_model: 'gpt-5', api: 'openai-responses' }, 'gpt gpt-5'],
      [{ fallback_models: ['glm-5.3'] }, `team ${MODEL}`],
      [{ account_pool: ['zai'], fallback_models: ['gpt-5', ' glm-5.3'] }, 'zai glm-5.3'],
    ]
    for (const [overrides, expected] of expectedDecisions) {
      const { outcome, reason, account_id, effective_model } = (await accounts.mint(overrides)).decision
      assert.equal(
        outcome === 'selected' ? `${account_id} ${effective_model}` : reason,
        expected,
        JSON.stringify(overrides),
      )
    }

    await accounts.mintKey({ fallback_on: ['rate_limited'] })
    assert.deepEqual((await gateway.leases())[0]?.account_ids, ['team', 'shared'])
    await accounts.mintKey({ account_pool: ['shared', 'team'], fallback_on: [] })
    assert.deepEqual((await gateway.leases())[0]?.account_ids, ['shared'])

    const mintUnboundKey = async (overrides: object) => {
      const { json } = await gateway.control('POST', '/control/v1/keys', buildUnboundMintRequest(overrides))
      return json.account_id ?? json.code
    }
    assert.equal(await mintUnboundKey({ repo: REPO }), 'team')
    // A slug does not identify one repository, so it never matches `repo_ids`.
    assert.equal(await mintUnboundKey({}), 'shared')
    assert.equal(await mintUnboundKey({ repo: 'other/x' }), 'invalid-request')
    assert.equal(await mintUnboundKey({ provider_binding: 'openai' }), 'gpt')
    assert.equal(await mintUnboundKey({ api: 'openai-chat' }), 'account-not-configured')

    for (const [version, overrides] of [
      ['v2', { account_pool: ['team'] }],
      ['v3', { account_pool: [] }],
      ['v3', { fallback_on: ['timeout'] }],
      ['v3', { additional_models: [`sk-ant-${'a'.repeat(40)}`] }],
      ['v3', { principal_kind: 'spawn' }],
      ['v3', { max_cost_usd: -1 }],
    ] as const) {
      const { status } = await gateway.control('POST', `/control/${version}/keys`, {
        ...buildMintRequest('x'),
        ...overrides,
      })
      assert.equal(status, 422, JSON.stringify(overrides))
    }
  },
})
