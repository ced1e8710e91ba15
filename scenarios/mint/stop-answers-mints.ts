import assert from 'node:assert/strict'
import { buildMintRequest, scenario } from '../../world/index.ts'
import { holdLeaseCommits } from './_support.ts'

export default scenario({
  guarantee: 'During shutdown, the gateway accepts no new connection and still returns the key that it is committing.',
  seeds: 5,
  stores: ['file', 'postgres'],
  async run(world) {
    const { gateway, sleep } = world
    await gateway.start()
    const commitHold = holdLeaseCommits(world)
    const pendingMint = gateway.boundKey()
    await commitHold.arrived

    const pendingShutdown = gateway.stop()
    await sleep(1000)
    await assert.rejects(gateway.mint(buildMintRequest('too-late')), { code: 'ECONNREFUSED' })
    commitHold.release()
    const [{ token }] = await Promise.all([pendingMint, pendingShutdown])

    await gateway.start()
    assert.equal((await gateway.send(token)).status, 200)
  },
})
