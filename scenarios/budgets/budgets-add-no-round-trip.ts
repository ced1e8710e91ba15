import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { setProviderDelay } from './_support.ts'

export default scenario({
  guarantee: 'Far from a limit, budgets add no database statement to a request, and no request waits for another.',
  stores: ['postgres'],
  seeds: 1,
  async run(world) {
    const { gateway, budgets, database, race, elapsedMs, weather } = world
    weather('calm')
    const { token } = await gateway.boundKey()
    async function listRequestStatements(): Promise<string[]> {
      const startIndex = database.statements.length
      await gateway.send(token)
      return database.statements.slice(startIndex).map(({ name }) => name)
    }
    await gateway.send(token)
    const statementsWithoutBudgets = await listRequestStatements()

    for (const per of ['repo', 'principal', 'issue'] as const)
      await budgets.set({ id: per, limit_usd: 100, per, max_concurrent_requests: 50 })

    assert.deepEqual(await listRequestStatements(), statementsWithoutBudgets)
    setProviderDelay(world, 200)
    const startMs = elapsedMs()
    await race(10, () => gateway.send(token))
    assert(elapsedMs() - startMs < 400, 'a request waited for another')
  },
})
