import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { COST_USD } from '../proxy/_support.ts'
import { BOTH_STORES, chooseCase } from './_support.ts'

export default scenario({
  guarantee:
    'At every crash or storage error while a new budget counts earlier spend, that spend is counted exactly once.',
  stores: BOTH_STORES,
  seeds: 1,
  async run(world) {
    const { gateway, budgets, database, store, sleep, weather } = world
    weather('calm')
    const { token } = await gateway.boundKey()
    await gateway.send(token)
    await sleep(200)
    const budget = { id: 'team', limit_usd: 1 }
    const inject = chooseCase(world, 'fault', ['crashAnywhere', 'failAnywhere'])
    const fault =
      store === 'file'
        ? gateway.host.faults[inject]({ match: ({ path }) => path.includes('/request') })
        : database.faults[inject]({ match: ({ name }) => name === 'update-scopes' })

    await budgets.send('PUT', budget.id, budget).catch(() => null)
    await sleep(2500)
    fault.stop()
    if (!gateway.isUp) await gateway.start()

    assert.equal((await gateway.send(token)).status, 200)
    assert.equal((await budgets.getUsage('team')).spent_usd, 2 * COST_USD)
  },
})
