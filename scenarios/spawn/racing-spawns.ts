import assert from 'node:assert/strict'
import { buildShadowReport } from '../../src/factory/enforcement/shadow-report.ts'
import { DATA_ROOT, REPO, scenario } from '../../world/index.ts'

export default scenario({
  guarantee:
    'Concurrent spawns on one data root each get their own key and shadow record, and the hash chain verifies.',
  adr: ['0141 Cons'],
  async run({ factory, gateway, choose, race }) {
    const spawnCount = choose.between('spawns', 2, 8)
    await factory.arm()

    const results = await race(spawnCount, () => factory.spawn())

    for (const { exitCode, warnings, receipt } of results)
      assert.deepEqual([exitCode, warnings, receipt?.requests], [0, [], 1])
    const { chain, agreed } = await factory.host.run(({ disk }) => buildShadowReport(disk, DATA_ROOT, REPO))
    assert.deepEqual([chain.verified, agreed], [true, spawnCount])
    assert.deepEqual(
      new Set(factory.shadow().map(({ spawn_id }) => spawn_id)),
      new Set(results.map(({ route }) => route.spawnId)),
    )
    assert.deepEqual(await gateway.leases(), [])
  },
})
