import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { BOTH_STORES, setProviderDelay, startFleet } from './_support.ts'

export default scenario({
  guarantee: 'The first concurrent requests of a new budget, or of a new per key, are limited like all later ones.',
  stores: BOTH_STORES,
  seeds: 1,
  async run(world) {
    const { gateway, budgets, race } = world
    const [first, second] = await startFleet(world)
    const issueNumbers = [1, 2, null]
    const keys = await race(3, (index) => gateway.boundKey({ issue_number: issueNumbers[index] }))
    setProviderDelay(world, 100)
    await budgets.set({ id: 'per-issue', limit_usd: 0.001, per: 'issue' })

    const responses = await race(9, (index) => (index % 2 ? first : second).send(keys[index % 3]?.token ?? ''))

    assert.deepEqual(responses.map(({ status }) => status).sort(), [200, 200, 200, 402, 402, 402, 402, 402, 402])
    const [{ usage = [] } = {}] = await budgets.list()
    assert.deepEqual(
      usage.map(({ key }) => key),
      ['acme-project-x#1', 'acme-project-x#2', 'acme-project-x#none'],
    )
  },
})
