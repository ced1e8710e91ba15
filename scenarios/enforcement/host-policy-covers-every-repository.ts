import assert from 'node:assert/strict'
import { REPO, scenario } from '../../world/index.ts'
import { buildDefaultModelPolicy, configureTwoRepositories, HOST, OTHER_REPO } from './_support.ts'

export default scenario({
  guarantee:
    "One host policy routes every enforced repository, also under its slug, and a repository's policy wins only by rank or on a tie.",
  seeds: 2,
  async run(world) {
    const { factory, upstream } = world
    const getRoute = async (repo: string) => {
      const { route } = await factory.spawn({ repo, role: 'explorer' })
      return [upstream.requests.at(-1)?.model, route.policyId ?? `unenforced ${route.unenforcedPolicyId}`]
    }
    configureTwoRepositories(world)
    await factory.save(buildDefaultModelPolicy('explorers', { roles: ['explorer'] }, ['haiku']), HOST)
    assert.deepEqual(await getRoute(REPO), ['claude-opus-5-6', 'unenforced explorers'])

    await factory.enforce(['acme/*'])
    for (const repo of [REPO, OTHER_REPO, 'acme-other'])
      assert.deepEqual(await getRoute(repo), ['claude-haiku-5-5', 'explorers'])
    const { host_revision, host_snapshot_hash, policy_scope } = factory.shadow(OTHER_REPO).at(-1).proposed
    assert.deepEqual(
      [host_revision, host_snapshot_hash, policy_scope],
      [1, factory.audit(HOST)[0].new_content_hash, 'host'],
    )

    const match = { repo_ids: [REPO], roles: ['explorer'] }
    await factory.save(buildDefaultModelPolicy('own', match, ['glm-5.3']))
    await factory.save(buildDefaultModelPolicy('a-tie', match, ['glm-5.2']), HOST)
    assert.deepEqual(await getRoute(REPO), ['glm-5.3', 'own'])
    await factory.save({ ...buildDefaultModelPolicy('a-tie', match, ['glm-5.2']), priority: 1 }, HOST)
    assert.deepEqual(await getRoute(REPO), ['glm-5.2', 'a-tie'])

    await factory.unenforce([REPO])
    assert.deepEqual(await getRoute(REPO), ['claude-opus-5-6', 'unenforced a-tie'])
    assert.deepEqual(await getRoute(OTHER_REPO), ['claude-haiku-5-5', 'explorers'])
  },
})
