import assert from 'node:assert/strict'
import { buildUnboundMintRequest, scenario } from '../../world/index.ts'
import { BOTH_STORES, spendUntilRefused } from './_support.ts'

export default scenario({
  guarantee: 'A mint avoids an account whose budget is exhausted, and is held if every account has one.',
  stores: BOTH_STORES,
  seeds: 1,
  async run({ gateway, budgets, accounts, upstream }) {
    accounts.configure([{ id: 'main' }, { id: 'spare' }])
    await budgets.set({ id: 'per-account', limit_usd: 0.001, per: 'account', match: { repo_ids: ['acme/project-*'] } })
    await budgets.set({ id: 'no-opus', limit_usd: 0, match: { models: ['claude-opus-*'] } })
    const route = { account_pool: ['main', 'spare'] }
    const getOutcome = async (overrides: object) => {
      const { decision, credential_state } = await accounts.mint({ ...route, ...overrides })
      return credential_state === 'issued' ? decision.effective_model : `${decision.outcome} ${decision.reason}`
    }
    assert.equal(await getOutcome({ effective_model: 'claude-opus-4-8' }), 'held budget-exhausted')
    assert.equal(
      await getOutcome({ effective_model: 'claude-opus-4-8', fallback_models: ['claude-sonnet-4-6'] }),
      'claude-sonnet-4-6',
    )

    for (let count = 0; count < 2; count++) await spendUntilRefused(gateway, (await accounts.mintKey(route)).token)
    await spendUntilRefused(gateway, (await gateway.unboundKey()).token)

    assert.deepEqual(
      upstream.requests.map(({ accountId }) => accountId),
      ['main', 'spare', 'legacy-anthropic'],
    )
    assert.equal(await getOutcome({}), 'held budget-exhausted')
    const { status, json } = await gateway.control('POST', '/control/v1/keys', buildUnboundMintRequest())
    assert.deepEqual([status, json.code], [422, 'budget-exhausted'])
    assert.equal(await getOutcome({ repo: 'acme/tools', repo_slug: 'acme-tools' }), 'claude-sonnet-4-6')
  },
})
