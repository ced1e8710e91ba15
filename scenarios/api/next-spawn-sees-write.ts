import assert from 'node:assert/strict'
import { buildPinPolicy, scenario } from '../../world/index.ts'

export default scenario({
  guarantee:
    'The first spawn after a save resolves against the new revision; with the canary disarmed, only its shadow record changes.',
  adr: ['0140 D1', '0140 NG'],
  proves: ['next-spawn-sees-write', 'policy-alone-moves-nothing'],
  seeds: 3,
  async run({ factory, upstream }) {
    // Use one long-lived process, so that a read at startup cannot hide a stale cache.
    await factory.withSpawner(async (spawner) => {
      const runSpawn = () => spawner.run({ argv: ['claude', '-p'], role: 'implementer' })
      await runSpawn()
      for (const model of ['glm-1', 'glm-2']) {
        const revision = await factory.save(buildPinPolicy('main', model))
        await runSpawn()
        const { proposed } = factory.shadow().at(-1)
        assert.deepEqual([proposed.policy_revision, proposed.effective_model], [revision, model])
      }
      await factory.arm()
      await runSpawn()
    })

    const [firstRequest, ...laterRequests] = upstream.requests.map(({ lane: provider, url, headers, body }) => ({
      lane: provider,
      url,
      headers,
      body,
    }))
    assert.deepEqual(laterRequests.slice(0, 2), [firstRequest, firstRequest])
    assert.equal(laterRequests[2]?.lane, 'zai-harness')
  },
})
