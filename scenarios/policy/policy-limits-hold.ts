import assert from 'node:assert/strict'
import { REPO, scenario } from '../../world/index.ts'

const CASES = {
  'a lock on the other lane': [{ provider_lock: 'anthropic' }, 'glm-5.3', 'no-eligible-account', 'claude-opus-4-8'],
  'a pool on the other lane': [
    { account_pool: ['Legacy-Zai-Harness'] },
    'opus',
    'literal-family-unsatisfiable',
    'glm-5.3',
  ],
  'a pattern that fits only the start': [
    { allowed_patterns: ['glm-5.?'] },
    'glm-5.3-max',
    'model-not-allowed',
    'GLM-5.3',
  ],
  'patterns for part of a family': [
    { allowed_patterns: ['claude-opus-5-6'] },
    'opus',
    'model-not-allowed',
    'claude-opus-5-6',
  ],
} as const

export default scenario({
  guarantee:
    "A spawn that violates a policy's lock, pool or patterns sends nothing; a compliant one is billed to its route's account.",
  adr: ['0141 D2'],
  seeds: 2,
  async run({ factory, upstream, choose }) {
    const [action, disallowedModel, reason, allowedModel] =
      CASES[choose.each('limit', Object.keys(CASES)) as keyof typeof CASES]
    const policy = { id: 'limit', match: { repo_ids: [REPO] }, action }
    await factory.save(policy)
    await factory.arm()

    await assert.rejects(factory.spawn({ argv: ['claude', '--model', disallowedModel] }), { reason })
    assert.equal(upstream.requests.length, 0)

    const { route } = await factory.spawn({ argv: ['claude', '--model', allowedModel] })
    assert.equal(route.account, `legacy-${upstream.requests[0]?.lane}`)
  },
})
