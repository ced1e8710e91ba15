import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { startSlowRequest } from '../budgets/_support.ts'

export default scenario({
  guarantee:
    'A crash or disk error at any point in a compaction of the request journal loses no start record and no budget total.',
  seeds: 1,
  async run(world) {
    const { gateway, budgets, choose, sleep, weather } = world
    weather('calm')
    // This also lowers the number of records at which the journal is compacted.
    await gateway.start({ GATEWAY_MAX_TRACKED_ATTEMPTS: '2' })
    await budgets.set({ id: 'team', limit_usd: 1 })
    const { token } = await gateway.boundKey()
    await startSlowRequest(world, 600_000, () => gateway.send(token))
    const rename = gateway.host.faults.hold(({ call }) => call === 'rename')
    let isCompacting = false
    void rename.arrived.then(() => {
      isCompacting = true
    })
    let servedCount = 0
    for (; !isCompacting; servedCount++) await gateway.send(token).then(() => sleep(200))
    const inject = choose.each('fault', ['crashAnywhere', 'failAnywhere'] as const)
    const fault = gateway.host.faults[inject]({ match: ({ path }) => !path.includes('requests.jsonl') && path !== '/' })

    rename.release()
    await sleep(2000)
    fault.stop()
    if (!fault.injectedAt) assert(gateway.host.logs.some(({ message }) => message === 'compacted the request journal'))
    if (gateway.isUp) gateway.host.powerCut('all')
    await gateway.start()

    assert.deepEqual(
      gateway.ledger().map(({ status }) => status),
      [...Array(servedCount).fill('completed'), 'interrupted'],
    )
    assert(!gateway.host.files.exists('/state/request-journal.jsonl.old'))
    const { spent_usd } = await budgets.getUsage('team')
    await gateway.stop()
    // Without the rows, only the journal has the total.
    gateway.host.files.rename(gateway.settings.ledgerPath, '/state/archive.jsonl')
    await gateway.start()
    assert.equal((await budgets.getUsage('team')).spent_usd, spent_usd)
    const archivedUnits = gateway.host.files
      .readRows('/state/archive.jsonl')
      .map((row) => Math.round((row.cost_usd ?? row.estimated_cost_usd) * 1e10))
    assert.equal(spent_usd, archivedUnits.reduce((sum, units) => sum + units) / 1e10)
  },
})
