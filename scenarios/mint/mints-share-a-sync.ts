import assert from 'node:assert/strict'
import { buildMintRequest, scenario } from '../../world/index.ts'
import { holdLeaseCommits, MINT_LOG_PATH } from './_support.ts'

export default scenario({
  guarantee:
    'No mint, replay or revoke is acknowledged before its sync, and concurrent requests share one group commit.',
  adr: ['0141 Consequences'],
  seeds: 5,
  stores: ['file', 'postgres'],
  async run(world) {
    const { gateway, database, store, race, sleep } = world
    const key = await gateway.boundKey()
    const countCommits = () =>
      (store === 'postgres'
        ? database.statements.filter(({ name }) => name === 'claim')
        : gateway.host.files.readRows(MINT_LOG_PATH)
      ).length
    const commitCountBefore = countCommits()
    const commitHold = holdLeaseCommits(world)
    let responseCount = 0

    const pendingRequests = race(12, async (index) => {
      await (index < 2 ? gateway.revoke(key.key_id) : gateway.mint(buildMintRequest(`att-${index % 5}`)))
      responseCount += 1
    })
    // A statement times out after 2 s.
    await sleep(store === 'postgres' ? 1000 : 10_000)
    assert.equal(responseCount, 0)
    commitHold.release()
    await pendingRequests

    assert(
      countCommits() - commitCountBefore <= 2,
      `expected at most 2 commits, got ${countCommits() - commitCountBefore}`,
    )
    assert.equal((await gateway.leases()).length, 5)
  },
})
