import assert from 'node:assert/strict'
import type { RunOptions } from '../../src/factory/spawn/spawner.ts'
import { REPO, scenario } from '../../world/index.ts'
import { expectSpawnRefused, listMintRequests } from '../spawn/_support.ts'
import { buildDefaultModelPolicy, buildGuardrail, configureTwoRepositories, HOST, OTHER_REPO } from './_support.ts'

const GUARDRAIL_ACTIONS = {
  provider_lock: { provider_lock: 'anthropic' },
  account_pool: { account_pool: ['legacy-anthropic'] },
  allowed_patterns: { allowed_patterns: ['claude-*'] },
}
const ZAI_ENV = { ZAI_API_KEY: 'local-key' }

const FORBIDDEN_SPAWNS: Array<Partial<RunOptions>> = [
  { role: 'planner' },
  { argv: ['claude', '--model', 'glm-5.3'] },
  { creditFailover: true },
  { argv: ['claude', '--model', 'cheap'] },
  { env: { ANTHROPIC_MODEL: 'glm-5.3' } },
  { argv: ['claude', '--model', 'glm-5.3'], provider: 'zai', env: ZAI_ENV },
  { argv: ['aider', '--model', 'glm-5.3'], env: { ANTHROPIC_BASE_URL: 'https://api.z.ai/api/anthropic' } },
  { argv: ['claude', '--model', 'glm-5.3'], repo: 'acme-project-x' },
]

export default scenario({
  guarantee:
    'No repository policy, fallback model, alias, credit failover or direct provider gets a spawn past a guardrail, and the refusal names it.',
  seeds: 1,
  async run(world) {
    const { factory, agents, upstream, choose } = world
    configureTwoRepositories(world)
    factory.configure({ model_aliases: { cheap: 'glm-5.3' } })
    await factory.save(
      buildGuardrail(
        GUARDRAIL_ACTIONS[choose.each('limit', ['provider_lock', 'account_pool', 'allowed_patterns'] as const)],
      ),
      HOST,
    )
    await factory.save({
      ...buildDefaultModelPolicy('own', { repo_ids: [REPO], roles: ['planner'] }, ['glm-5.3']),
      priority: 10_000,
    })
    await factory.save(
      buildDefaultModelPolicy(
        'reviews',
        { repo_ids: [REPO], roles: ['reviewer'] },
        ['glm-5.2', 'sonnet', 'glm-5.3', 'haiku'],
        { additional_models: ['glm-4.7'] },
      ),
    )
    await factory.enforce(['*'])

    for (const options of FORBIDDEN_SPAWNS) {
      const { outcome, reason, policyId, message } = await expectSpawnRefused(factory.spawn({ repo: REPO, ...options }))
      assert.deepEqual(
        [outcome, reason, policyId],
        ['rejected', 'guardrail-violation', 'client-limits'],
        JSON.stringify(options),
      )
      assert.match(message, /guardrail client-limits/)
    }
    assert.deepEqual([agents.launched.length, listMintRequests(world).length], [0, 0])

    await factory.spawn({ repo: REPO, role: 'reviewer' })
    const { effective_model, account_pool, fallback_models, additional_models } = listMintRequests(world)[0]?.body ?? {}
    assert.deepEqual(
      [effective_model, account_pool, fallback_models, additional_models],
      ['claude-sonnet-5-6', ['legacy-anthropic'], ['claude-haiku-5-5'], undefined],
    )
    assert.equal((await factory.spawn({ repo: REPO, argv: ['claude', '--model', 'haiku'] })).exitCode, 0)
    await factory.spawn({ repo: OTHER_REPO, creditFailover: true })
    assert.deepEqual(
      upstream.requests.map(({ model }) => model),
      ['claude-sonnet-5-6', 'claude-haiku-5-5', 'glm-5.2'],
    )
  },
})
