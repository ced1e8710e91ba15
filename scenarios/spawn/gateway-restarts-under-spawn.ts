import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { isRevokeRequest, pauseAgents } from './_support.ts'

export default scenario({
  guarantee: "A running spawn's key survives a gateway restart, and a failed revoke produces only a warning.",
  adr: ['0141 Cons'],
  async run(world) {
    const { factory, gateway, network, agents, choose, until, sleep } = world
    const failureMode = choose.each('gateway', [
      'restarts mid-run',
      'restarts at the revoke',
      'loses the reply',
      'stays down',
    ])
    if (choose.oneOf('armed', [true, false])) await factory.arm()
    const { paused, resumeAgents } = pauseAgents(world)
    const pendingSpawn = factory.spawn()
    await paused

    if (failureMode === 'loses the reply') network.loseReply(isRevokeRequest)
    else gateway.host.powerCut()
    if (failureMode === 'restarts mid-run') await gateway.start()
    resumeAgents()
    if (failureMode === 'restarts at the revoke') {
      await until(() => agents.launched[0]?.exit, 10)
      await sleep(500)
      await gateway.start()
    }
    const { exitCode, warnings, route } = await pendingSpawn

    assert.equal(exitCode, failureMode === 'restarts mid-run' || failureMode === 'loses the reply' ? 0 : 1)
    if (failureMode === 'stays down') assert.match(warnings.join(), new RegExp(`${route.keyId} could not be revoked`))
    else assert.deepEqual([warnings, await gateway.leases()], [[], []])
  },
})
