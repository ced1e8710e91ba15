import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { COST_USD } from '../proxy/_support.ts'
import { startSlowRequest } from './_support.ts'

export default scenario({
  guarantee: 'A request waits for 240 s in all, however many accounts it tries, so that its client does not resend it.',
  seeds: 1,
  async run(world) {
    const { gateway, budgets, accounts, elapsedMs } = world
    accounts.configure([{ id: 'main' }, { id: 'spare' }])
    await budgets.set({ id: 'per-account', limit_usd: COST_USD, per: 'account' })
    const { token } = await accounts.mintKey({ account_pool: ['main', 'spare'], fallback_on: ['credit_exhausted'] })
    const holders = []
    for (const [accountId, delayMs] of [
      ['main', 200_000],
      ['spare', 280_000],
    ] as const) {
      const holderKey = await accounts.mintKey({ account_pool: [accountId] })
      holders.push(await startSlowRequest(world, delayMs, () => gateway.send(holderKey.token)))
    }
    const startMs = elapsedMs()

    const response = await gateway.send(token)

    assert.equal(response.json.detail, 'budget-wait-timeout')
    assert.equal(Math.floor((elapsedMs() - startMs) / 5000), 240 / 5)
    for (const holder of holders) assert.equal((await holder.response).status, 200)
  },
})
