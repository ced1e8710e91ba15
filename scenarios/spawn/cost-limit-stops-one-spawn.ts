import assert from 'node:assert/strict'
import { receiptLine } from '../../src/factory/spawn/receipt.ts'
import { scenario } from '../../world/index.ts'
import { expectSpawnRefused, shareAccounts } from './_support.ts'

const MAX_REQUESTS = 5

export default scenario({
  guarantee: 'maxCostUsd stops its own spawn within one request of the limit, and is never silently ignored.',
  seeds: 1,
  async run(world) {
    const { factory, agents, choose } = world
    await shareAccounts(world, [{ id: 'plan', models: ['claude-haiku-*'], billing: 'flat_rate' }, { id: 'main' }])
    if (choose.each('armed', [false, true])) await factory.arm()
    const requestCost = Number((await factory.spawn()).receipt?.total_cost_usd)
    const maxCostUsd = 2.5 * requestCost
    agents.behave(async (agent) => {
      while (agent.requests.length < MAX_REQUESTS) if ((await agent.sendRequest())?.status !== 200) return 1
      return 0
    })

    const [limited, unlimited] = await Promise.all([factory.spawn({ maxCostUsd }), factory.spawn()])
    assert.deepEqual([limited.exitCode, limited.receipt?.requests, unlimited.exitCode], [1, 4, 0])
    assert.match(receiptLine(limited), /gateway refused 1 budget-exhausted \| stopped at its cost limit of \$/)

    const flatRate = await factory.spawn({ argv: ['claude', '--model', 'haiku'], maxCostUsd })
    assert.deepEqual([flatRate.exitCode, flatRate.receipt?.total_cost_usd], [0, 0])
    assert.match(flatRate.warnings.join(), /account plan has a flat rate/)

    const launchCount = agents.launched.length
    const { reason } = await expectSpawnRefused(factory.spawn({ argv: ['agent'], maxCostUsd }))
    assert.equal(reason, 'max-cost-needs-gateway')
    for (const invalidCost of [0, -1, Number.NaN, Number.POSITIVE_INFINITY])
      await assert.rejects(factory.spawn({ maxCostUsd: invalidCost }), /maxCostUsd must be/)
    assert.equal(agents.launched.length, launchCount)
  },
})
