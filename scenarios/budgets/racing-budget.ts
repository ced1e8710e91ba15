import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { COST_USD } from '../proxy/_support.ts'
import { BOTH_STORES, getLedgerTotalUsd, setProviderDelay, spendUntilRefused, startFleet } from './_support.ts'

export default scenario({
  guarantee: 'Agents that race for one budget, on any replica, spend all of it and exceed it by less than one request.',
  stores: BOTH_STORES,
  seeds: 1,
  async run(world) {
    const { gateway, budgets, upstream, choose, race } = world
    const fleet = await startFleet(world)
    const keys = await race(8, () => gateway.boundKey())
    const limitUsd = choose.between('limit in mills', 1, 70) / 1000
    setProviderDelay(world, choose.oneOf('provider delay', [0, 30]))
    await budgets.set({ id: 'team', limit_usd: limitUsd })

    const servedCounts = await race(keys.length, (index) =>
      spendUntilRefused(fleet[index % 2] ?? gateway, keys[index]?.token ?? ''),
    )

    const expectedCount = Math.ceil(limitUsd / COST_USD)
    assert.equal(
      servedCounts.reduce((sum, count) => sum + count),
      expectedCount,
    )
    assert.equal(upstream.requests.length, expectedCount)
    const { spent_usd, reserved_usd, remaining_usd } = await budgets.getUsage('team', null, fleet[1])
    assert.deepEqual([spent_usd, reserved_usd, remaining_usd], [getLedgerTotalUsd(gateway), 0, 0])
  },
})
