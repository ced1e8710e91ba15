import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { BOTH_STORES, getLedgerTotalUsd, RECOVERY_TIMEOUT_MS, setProviderDelay, spendUntilRefused } from './_support.ts'

export default scenario({
  guarantee:
    'At every crash point between a reservation and its settlement, a forwarded request is charged exactly once, and its reservation is released.',
  stores: BOTH_STORES,
  seeds: 1,
  async run(world) {
    const { gateway, budgets, accounts, database, upstream, store, sleep, weather } = world
    weather('calm')
    await budgets.set({ id: 'team', limit_usd: 0.03 })
    const { token, key_id } = await accounts.mintKey({ max_cost_usd: 0.02 })
    // Longer than the 100 ms in which a power cut may lose a start record.
    setProviderDelay(world, 200)
    const crash =
      store === 'file'
        ? gateway.host.faults.crashAnywhere()
        : database.faults.crashAnywhere({ match: ({ name }) => name.endsWith('-requests') })

    await gateway.send(token).catch(() => null)
    await sleep(300)
    crash.stop()
    const isStartRecordLost = /sync request-journal/.test(crash.injectedAt ?? '') && !gateway.ledger().length
    if (!gateway.isUp) await gateway.start()
    if (store === 'postgres' && crash.injectedAt) await sleep(RECOVERY_TIMEOUT_MS)

    const rows = gateway.ledger()
    assert(rows.length <= 1 && (rows.length >= upstream.requests.length || isStartRecordLost), `${rows.length} rows`)
    for (const row of rows.filter(({ status }) => status !== 'completed')) {
      assert.deepEqual(
        [row.status, row.failure_reason, row.key_id, row.cost_usd],
        ['interrupted', 'gateway-crashed', key_id, null],
      )
      assert(Number(row.estimated_cost_usd) > 0)
    }
    const { spent_usd, reserved_usd } = await budgets.getUsage('team')
    assert.deepEqual([spent_usd, reserved_usd], [getLedgerTotalUsd(gateway), 0])
    // The invariants check that the key's limit, and then the budget, still hold.
    setProviderDelay(world, 0)
    await spendUntilRefused(gateway, token)
    await spendUntilRefused(gateway, (await gateway.boundKey()).token)
  },
})
