import assert from 'node:assert/strict'
import { REPO, scenario } from '../../world/index.ts'
import { expectSpawnRefused } from '../spawn/_support.ts'
import { buildGuardrail, configureTwoRepositories, HOST, OTHER_REPO } from './_support.ts'

export default scenario({
  guarantee:
    'A corrupt host workspace holds every enforced spawn, with the command that repairs it, and no other spawn.',
  seeds: 1,
  async run(world) {
    const { factory } = world
    configureTwoRepositories(world)
    await factory.save(buildGuardrail({ provider_lock: 'anthropic' }), HOST)
    await factory.enforce()
    factory.host.files.remove(factory.getPaths(HOST).snapshot)

    for (const provider of ['gateway', 'zai'] as const) {
      const { outcome, reason, hint } = await expectSpawnRefused(factory.spawn({ repo: REPO, provider }))
      assert.deepEqual([outcome, reason, hint], ['held', 'snapshot-unavailable', 'run `hfroute policy repair --host`'])
    }
    assert.equal((await factory.spawn({ repo: OTHER_REPO })).exitCode, 0)
    const { host, repos } = (await factory.api('/api/gateway/policies?repo=__all__')).json
    assert.deepEqual([host.state, host.problems[0].code, repos[0].problems], ['corrupt', 'snapshot-corrupt', undefined])

    await factory.arm(OTHER_REPO)
    assert.equal((await expectSpawnRefused(factory.spawn({ repo: OTHER_REPO }))).reason, 'snapshot-unavailable')
  },
})
