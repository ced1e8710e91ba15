import assert from 'node:assert/strict'
import { SpawnRefused } from '../../src/factory/spawn/spawner.ts'
import { scenario } from '../../world/index.ts'
import { interruptAtEachStep, listMintRequests, trySpawn } from './_support.ts'

export default scenario({
  guarantee: 'Cancelling a spawn at any step leaves no child process and no lease.',
  adr: ['0141 D2'],
  sometimes: ['before the mint', 'during the mint', 'while it ran'],
  seeds: 3,
  async run(world) {
    const { factory, gateway, agents, reached } = world
    await factory.arm()
    await gateway.ensureStarted()
    const abortController = new AbortController()
    let launchCountAtAbort = 1

    const interruption = interruptAtEachStep(world, () => {
      launchCountAtAbort = agents.launched.length
      abortController.abort()
    })
    const outcome = await trySpawn(world, 'agentic', { signal: abortController.signal })
    interruption.stop()

    assert.equal(
      agents.launched.length,
      launchCountAtAbort,
      'a child process was launched after the signal was aborted',
    )
    if (outcome instanceof SpawnRefused) {
      assert.equal(outcome.reason, 'cancelled')
      reached(listMintRequests(world).length === 0 ? 'before the mint' : 'during the mint')
    } else if (outcome.ending === 'cancelled') reached('while it ran')
    assert(agents.launched.every(({ exit }) => exit !== null))
    assert.deepEqual(await gateway.leases(), [])
  },
})
