import assert from 'node:assert/strict'
import { receiptLine } from '../../src/factory/spawn/receipt.ts'
import { scenario } from '../../world/index.ts'

export default scenario({
  guarantee: "An unbound spawn's result reports the models that it actually used, regardless of its argv.",
  adr: ['0141 Cons'],
  proves: ['models-agree-everywhere'],
  seeds: 3,
  async run({ factory, agents }) {
    const spawnWithModels = (...models: string[]) => {
      agents.behave(async (agent) => {
        for (const model of models) await agent.sendRequest({ model })
        return 0
      })
      return factory.spawn()
    }

    // Simulates a model that is selected by the agent CLI's own settings.
    assert.equal((await spawnWithModels('claude-sonnet-4-6')).route.model, 'claude-sonnet-4-6')

    const withSubagent = await spawnWithModels('claude-opus-5-6', 'claude-haiku-5-5')
    assert.equal(withSubagent.route.model, 'claude-opus-5-6')
    assert.match(receiptLine(withSubagent), /^model claude-opus-5-6, claude-haiku-5-5 \|/)
  },
})
