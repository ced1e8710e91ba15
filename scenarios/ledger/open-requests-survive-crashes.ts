import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { BOTH_STORES, RECOVERY_TIMEOUT_MS, startSlowRequest } from '../budgets/_support.ts'

export default scenario({
  guarantee:
    'Each request that was open at a crash gets one interrupted row, even if its recovery crashes or fails at any point.',
  stores: BOTH_STORES,
  seeds: 1,
  async run(world) {
    const { gateway, budgets, database, store, choose, sleep, weather } = world
    weather('calm')
    await budgets.set({ id: 'team', limit_usd: 1 })
    const keys = [await gateway.boundKey(), await gateway.unboundKey()]
    for (const { token } of keys) await startSlowRequest(world, 600_000, () => gateway.send(token))
    await gateway.send(keys[0]?.token ?? '')
    await sleep(60)
    gateway.kill()
    const inject = store === 'file' ? choose.each('fault', ['crashAnywhere', 'failAnywhere'] as const) : 'crashAnywhere'
    const fault =
      store === 'file'
        ? gateway.host.faults[inject]({
            match: ({ path, call }) => path.includes('/request') && /write|sync|rename/.test(call),
          })
        : database.faults[inject]({ match: ({ name }) => name === 'finish-requests' })

    await gateway.start().catch(() => {})
    if (store === 'postgres') await sleep(RECOVERY_TIMEOUT_MS - 10_000)
    fault.stop()
    if (!gateway.isUp) await gateway.start()
    if (store === 'postgres' && gateway.ledger().length < 3) await sleep(RECOVERY_TIMEOUT_MS)

    const rows = gateway.ledger()
    assert.equal(rows.length, 3)
    assert.deepEqual(
      rows
        .slice(1)
        .map((row) => [row.key_id, row.status])
        .sort(),
      keys.map(({ key_id }) => [key_id, 'interrupted']).sort(),
    )
  },
})
