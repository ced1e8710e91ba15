import assert from 'node:assert/strict'
import { REPO, scenario } from '../../world/index.ts'
import { expectSpawnRefused, interruptAtEachStep } from '../spawn/_support.ts'
import { buildGuardrail, HOST } from './_support.ts'

export default scenario({
  guarantee:
    'A guardrail that is saved in one workspace and then disabled in the other binds a spawn at every interleaving.',
  sometimes: ['moved during the spawn'],
  seeds: 1,
  async run(world) {
    const { factory, choose, reached } = world
    const [source, destination] = choose.each('direction', [
      [REPO, HOST],
      [HOST, REPO],
    ] as const)
    const guardrail = buildGuardrail({ provider_lock: 'anthropic' }, { repo_ids: [REPO] })
    await factory.save(guardrail, source)
    await factory.enforce()
    await world.gateway.ensureStarted()

    const interruption = interruptAtEachStep(world, async () => {
      await factory.save(guardrail, destination)
      await factory.save({ ...guardrail, enabled: false }, source)
    })
    const { reason } = await expectSpawnRefused(factory.spawn({ argv: ['claude', '--model', 'glm-5.3'] }))
    if (interruption.stop()) reached('moved during the spawn')
    assert.equal(reason, 'guardrail-violation')
  },
})
