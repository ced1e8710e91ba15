import assert from 'node:assert/strict'
import { buildPinPolicy, scenario } from '../../world/index.ts'
import { getLastItem } from '../spawn/_support.ts'

export default scenario({
  guarantee:
    'A long-lived factory uses the current canary setting and policy for every spawn; rearming needs no policy write.',
  adr: ['0141 D5', '0140 D1'],
  proves: ['dial-is-live', 'rearm-needs-no-rewrite', 'next-spawn-sees-write'],
  seeds: 3,
  async run({ factory, upstream }) {
    await factory.withSpawner(async (spawner) => {
      const spawnAndGetModel = async () => {
        await spawner.run({ argv: ['claude'] })
        return getLastItem(upstream.requests).model
      }
      const readPolicyFiles = () =>
        [factory.getPaths().snapshot, factory.getPaths().audit].map((path) => factory.host.files.read(path))

      await factory.arm()
      assert.equal(await spawnAndGetModel(), 'claude-opus-5-6')
      // The model ids have equal length, to detect a cache that is keyed by file size.
      for (const model of ['glm-5.2', 'glm-5.3']) {
        await factory.save(buildPinPolicy('rule', model))
        assert.equal(await spawnAndGetModel(), model)
      }

      const filesBefore = readPolicyFiles()
      await factory.disarm()
      assert.equal(await spawnAndGetModel(), 'claude-opus-5-6')
      await factory.arm()
      assert.equal(await spawnAndGetModel(), 'glm-5.3')
      assert.deepEqual(readPolicyFiles(), filesBefore)
    })
  },
})
