import assert from 'node:assert/strict'
import { buildMessageBody, scenario } from '../../world/index.ts'
import { assertExhausted, setProviderDelay } from './_support.ts'

const UNPRICED_MODEL = 'claude-unreleased-9'

export default scenario({
  guarantee: 'A request for a model with no rate reserves and spends at the fallback rate.',
  seeds: 1,
  async run(world) {
    const { gateway, budgets, upstream, race } = world
    await budgets.set({ id: 'team', limit_usd: 0.001 })
    const { token } = await gateway.boundKey({ effective_model: UNPRICED_MODEL })
    setProviderDelay(world, 100)

    const responses = await race(5, () => gateway.send(token, { body: buildMessageBody(UNPRICED_MODEL) }))

    assert.equal(upstream.requests.length, 1)
    for (const response of responses.filter(({ status }) => status !== 200)) assertExhausted(response)
    const servedRow = gateway.ledger().find(({ status }) => status === 'completed')
    assert.equal(servedRow?.cost_usd, null)
    assert.equal((await budgets.getUsage('team')).spent_usd, servedRow?.estimated_cost_usd)
  },
})
