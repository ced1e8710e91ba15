import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { COST_USD } from '../proxy/_support.ts'
import { assertExhausted, BOTH_STORES, chooseCase, spendUntilRefused } from './_support.ts'

export default scenario({
  guarantee:
    'Archiving or deleting ledger rows never lowers the spend of a budget or a key, also across a restart and a new limit.',
  stores: BOTH_STORES,
  seeds: 1,
  async run(world) {
    const { gateway, budgets, accounts, database, store, sleep } = world
    const { token } = await accounts.mintKey({ max_cost_usd: 1.5 * COST_USD })
    await gateway.send(token)
    await budgets.set({ id: 'team', limit_usd: 1 })
    await gateway.send(token)
    await sleep(300)

    const restart = chooseCase(world, 'restart', ['none', 'stop', 'kill'])
    if (restart === 'stop') await gateway.stop()
    if (restart === 'kill') gateway.kill()
    if (store === 'file') gateway.host.files.remove(gateway.settings.ledgerPath)
    else database.execute('delete from hfroute_ledger')
    if (restart !== 'none') await gateway.start()

    assertExhausted(await gateway.send(token), /This key has spent/)
    const { usage } = await budgets.set({ id: 'team', limit_usd: 2.5 * COST_USD })
    assert.equal(usage[0]?.spent_usd, 2 * COST_USD)
    assert.equal(await spendUntilRefused(gateway, (await gateway.boundKey()).token), 1)
    assert.deepEqual(
      gateway.ledger().map(({ status }) => status),
      ['refused', 'completed', 'refused'],
    )
  },
})
