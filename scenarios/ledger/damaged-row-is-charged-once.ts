import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'

export default scenario({
  guarantee: 'A request whose row lost a sector in a power cut is charged once, however often the gateway restarts.',
  seeds: 1,
  async run({ gateway, budgets, choose, sleep }) {
    const { files, faults } = gateway.host
    const { ledgerPath } = gateway.settings
    const { token } = await gateway.boundKey()
    await budgets.set({ id: 'all', limit_usd: 100 })
    faults.hold(({ call, path }) => call === 'sync' && path === ledgerPath)
    await gateway.send(token)
    await sleep(1000)
    gateway.kill()
    faults.clearFaults()
    files.write(ledgerPath, (files.read(ledgerPath) ?? '').replace('"cost_usd"', '\0'.repeat(10)))

    await gateway.start()
    if (choose.each('second stop', ['graceful', 'kill']) === 'kill') gateway.kill()
    await gateway.start()

    const [row, ...otherRows] = gateway.ledger()
    assert.deepEqual([row?.status, otherRows], ['interrupted', []])
    const [budget] = await budgets.list()
    assert.equal(budget?.usage[0]?.spent_usd, row?.estimated_cost_usd)
  },
})
