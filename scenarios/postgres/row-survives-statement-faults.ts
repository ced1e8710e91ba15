import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { COST_USD, hasLastEvent, STREAMING_REQUEST } from '../proxy/_support.ts'

export default scenario({
  guarantee:
    'After a reset or kill before or after any statement of a request, a completely delivered response has exactly one row.',
  stores: ['postgres'],
  sometimes: ['served despite a fault'],
  seeds: 2,
  async run({ gateway, budgets, database, choose, sleep, reached }) {
    const { token } = await gateway.boundKey()
    // The invariants check that the budget is charged once.
    await budgets.set({ id: 'team', limit_usd: 1 })
    const isCrash = choose.each('fault', ['crash', 'error']) === 'crash'
    const fault = isCrash ? database.faults.crashAnywhere() : database.faults.failAnywhere()

    const response = await gateway.send(token, STREAMING_REQUEST).catch(() => null)
    fault.stop()

    gateway.host.powerCut()
    await gateway.start()
    await sleep(2000)
    if (!hasLastEvent(response?.text ?? '')) return
    assert.deepEqual(
      gateway.ledger().map((row) => row.cost_usd),
      [COST_USD],
    )
    if (fault.injectedAt) reached('served despite a fault')
  },
})
