import assert from 'node:assert/strict'
import { buildErrorResponse, buildJsonResponse, type MockResponse, scenario } from '../../world/index.ts'
import { buildStreamResponse, SSE_EVENTS, STREAMING_REQUEST } from '../proxy/_support.ts'
import { BOTH_STORES, chooseCase, getLedgerTotalUsd } from './_support.ts'

const PARTIAL_STREAM = SSE_EVENTS.slice(0, 3)
const RESPONSES_BY_ENDING: Record<string, MockResponse> = {
  'error status': buildJsonResponse(400, buildErrorResponse('invalid_request_error', 'Bad request')),
  'upstream reset': buildStreamResponse(PARTIAL_STREAM, { termination: 'reset' }),
  'client disconnect': buildStreamResponse(PARTIAL_STREAM, { termination: 'stall' }),
  'drain deadline': buildStreamResponse(PARTIAL_STREAM, { termination: 'stall' }),
}

export default scenario({
  guarantee: 'However a request ends, its reservation and its concurrency slot are released at once.',
  stores: BOTH_STORES,
  seeds: 1,
  async run(world) {
    const { gateway, budgets, upstream, sleep, elapsedMs } = world
    await gateway.start({ GATEWAY_DRAIN_SECONDS: '1' })
    await budgets.set({ id: 'team', limit_usd: 0.015, max_concurrent_requests: 1 })
    const { token } = await gateway.boundKey()
    const ending = chooseCase(world, 'ending', Object.keys(RESPONSES_BY_ENDING))
    upstream.answerNext(RESPONSES_BY_ENDING[ending] ?? {})

    const request = gateway.open(token)
    request.outgoing.end(JSON.stringify(STREAMING_REQUEST.body))
    await request.head.catch(() => null)
    if (ending === 'client disconnect') request.outgoing.destroy()
    else if (ending === 'drain deadline') await gateway.start()
    await sleep(500)

    const { spent_usd, reserved_usd } = await budgets.getUsage('team')
    assert.deepEqual([spent_usd, reserved_usd], [getLedgerTotalUsd(gateway), 0])
    assert.equal(spent_usd === 0, ending === 'error status')
    const startMs = elapsedMs()
    assert.equal((await gateway.send(token)).status, 200)
    assert(elapsedMs() - startMs < 2000, 'the next request waited')
  },
})
