import assert from 'node:assert/strict'
import { buildJsonResponse, buildMessageResponse, MODEL, scenario } from '../../world/index.ts'
import { startWithAccounts } from './_support.ts'

export default scenario({
  guarantee: 'A request that is still waiting at the drain deadline is refused at no cost, and reaches no provider.',
  seeds: 2,
  async run(world) {
    const { gateway, accounts, sleep } = world
    const { responses, traceRequest } = await startWithAccounts(world, [{ id: 'limited', max_concurrent_requests: 1 }])
    const key = await accounts.mintKey()
    responses.limited = { ...buildJsonResponse(200, buildMessageResponse(MODEL)), headersAfterMs: 3_600_000 }
    const traces = []
    for (let index = 0; index < 3; index++) {
      traces.push(traceRequest(key))
      await sleep(200)
    }

    await gateway.stop()

    assert.deepEqual(await Promise.all(traces), ['drain-deadline limited', 'gateway-stopping', 'gateway-stopping'])
    const refusedRows = gateway.ledger().filter(({ status }) => status === 'refused')
    assert.deepEqual(
      refusedRows.map(({ cost_usd }) => cost_usd),
      [0, 0],
    )
  },
})
