import assert from 'node:assert/strict'
import { buildErrorResponse, buildJsonResponse, REPO, scenario } from '../../world/index.ts'
import { expectSpawnRefused } from '../spawn/_support.ts'
import { buildDefaultModelPolicy, buildGuardrail, configureAccounts, HOST } from './_support.ts'

export default scenario({
  guarantee:
    "An enforced spawn is served by its policy's accounts in order, and fails over, falls back and calls other models only as the policy says.",
  seeds: 1,
  async run(world) {
    const { factory, accounts, agents, upstream } = world
    const savePolicy = (models: string[], action: object) =>
      factory.save(buildDefaultModelPolicy('main', { repo_ids: [REPO] }, models, action))
    const getDestinations = async (role = 'implementer') => {
      const requestCount = upstream.requests.length
      await factory.spawn({ role })
      return upstream.requests.slice(requestCount).map(({ accountId, model }) => `${accountId} ${model}`)
    }
    configureAccounts(world, [
      { id: 'other-team', repo_ids: ['other/*'] },
      { id: 'zulu' },
      { id: 'alpha' },
      { id: 'reseller', provider: 'reseller', apis: ['anthropic-messages'], models: ['claude-*', 'kimi-*'] },
    ])
    await factory.arm()
    assert.deepEqual(await getDestinations(), ['zulu claude-opus-5-6'])

    await savePolicy(['sonnet'], { provider_lock: 'reseller' })
    assert.deepEqual(await getDestinations(), ['reseller claude-sonnet-5-6'])
    await savePolicy(['sonnet'], { account_pool: ['other-team'] })
    assert.equal((await expectSpawnRefused(factory.spawn())).reason, 'no-eligible-account')

    await savePolicy(['sonnet', 'kimi-k2'], {
      account_pool: ['alpha', 'zulu'],
      fallback_on: ['unavailable'],
      additional_models: ['haiku'],
    })
    upstream.answerNext(buildJsonResponse(529, buildErrorResponse('overloaded_error', 'Overloaded')))
    agents.behave(async (agent) => {
      await agent.sendRequest()
      await agent.sendRequest({ subagent: 'haiku' })
      await agent.sendRequest({ subagent: 'opus' })
      return 0
    })
    assert.deepEqual(await getDestinations(), [
      'alpha claude-sonnet-5-6',
      'zulu claude-sonnet-5-6',
      'zulu claude-haiku-5-5',
      'zulu claude-sonnet-5-6',
    ])

    agents.behave(async (agent) => ((await agent.sendRequest())?.status === 200 ? 0 : 1))
    await savePolicy(['claude-opus-4-6', 'kimi-k2'], { account_pool: ['alpha', 'reseller'] })
    await factory.save(buildGuardrail({ account_pool: ['reseller'] }, { roles: ['planner'] }), HOST)
    assert.deepEqual(await getDestinations('planner'), ['reseller claude-opus-4-6'])

    await savePolicy(['claude-opus-4-6', 'glm-5.3'], { account_pool: ['alpha', 'legacy-zai-harness'] })
    factory.configure({ gateway_accounts: ['zai-harness'] })
    await accounts.setState('alpha', 'disabled')
    assert.deepEqual(await getDestinations(), ['legacy-zai-harness glm-5.3'])
  },
})
