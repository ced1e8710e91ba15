import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { RECOVERY_TIMEOUT_MS, startFleet, startSlowRequest } from './_support.ts'

export default scenario({
  guarantee:
    'The open requests of a replica that dies are recorded as interrupted within 60 s, with no restart, and their reservations are released.',
  stores: ['postgres'],
  seeds: 1,
  async run(world) {
    const { gateway, budgets, elapsedMs } = world
    const [, crashingReplica] = await startFleet(world)
    await budgets.set({ id: 'team', limit_usd: 0.035 })
    const { token } = await gateway.boundKey()
    await startSlowRequest(world, 600_000, () => crashingReplica.send(token))
    await startSlowRequest(world, 600_000, () => crashingReplica.send(token))

    crashingReplica.kill()
    const killedAtMs = elapsedMs()
    assert.equal((await gateway.send(token)).status, 200)

    const waitedMs = elapsedMs() - killedAtMs
    assert(waitedMs > 20_000 && waitedMs < RECOVERY_TIMEOUT_MS, `the request waited for ${waitedMs} ms`)
    assert.deepEqual(
      gateway.ledger().map(({ status }) => status),
      ['interrupted', 'interrupted', 'completed'],
    )
  },
})
