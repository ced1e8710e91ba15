import assert from 'node:assert/strict'
import { scenario } from 'hydraflow-routing/world'
import { createDispatcher } from './dispatcher.ts'

export default scenario({
  guarantee: 'An issue gets one agent, however often its event is delivered.',
  seeds: 50,
  async run({ factory, agents, choose, sleep }) {
    await factory.runProgram(async (options) => {
      const onIssueOpened = createDispatcher(options)
      const redeliveryDelayMs = choose.oneOf('redelivery delay', [5000, 1000, 100])
      await Promise.all([onIssueOpened(7), sleep(redeliveryDelayMs).then(() => onIssueOpened(7))])
    })

    assert.equal(agents.launched.length, 1, 'issue 7 got more than one agent')
  },
})
