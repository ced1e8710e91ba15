import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { COST_USD } from '../proxy/_support.ts'
import { RECOVERY_TIMEOUT_MS, startFleet, startSlowRequest } from './_support.ts'

export default scenario({
  guarantee:
    "A replica that was presumed dead replaces its request's estimate with the true row, in the ledger and in every budget. A database outage presumes nobody dead.",
  stores: ['postgres'],
  seeds: 1,
  async run(world) {
    const { gateway, budgets, accounts, database, network, choose, sleep, until } = world
    const [, slow] = await startFleet(world)
    await budgets.set({ id: 'before', limit_usd: 1 })
    const { token } = await accounts.mintKey({ max_cost_usd: 1.5 * COST_USD })
    const request = await startSlowRequest(world, 85_000, () => slow.send(token))
    const isPartitioned = choose.each('fault', ['partition', 'outage']) === 'partition'

    network.partition('gateway-2', 'database')
    if (!isPartitioned) database.kill()
    await sleep(RECOVERY_TIMEOUT_MS - 15_000)
    database.start()
    // After the outage, the slow replica reconnects one heartbeat later than the other.
    await sleep(8000)
    if (!isPartitioned) network.heal()
    await sleep(27_000)
    assert.deepEqual(
      gateway.ledger().map(({ status }) => status),
      isPartitioned ? ['interrupted'] : [],
    )
    await budgets.set({ id: 'between', limit_usd: 1, period: 'total' })
    assert.equal((await request.response).status, 200)
    network.heal()
    await until(() => gateway.ledger()[0]?.status === 'completed', 500)

    assert.deepEqual(
      gateway.ledger().map(({ cost_usd }) => cost_usd),
      [COST_USD],
    )
    for (const { usage } of await budgets.list())
      assert.deepEqual([usage[0]?.spent_usd, usage[0]?.reserved_usd], [COST_USD, 0])
    // The estimate was above the key's limit, and the true cost is below it.
    assert.equal((await gateway.send(token)).status, 200)
  },
})
