import assert from 'node:assert/strict'
import { buildErrorResponse, formatSseEvent, scenario } from '../../world/index.ts'
import {
  assertGatewayError,
  assertLedgerRow,
  buildStreamResponse,
  INPUT_COST_USD,
  mintBoundOrUnboundKey,
  SSE_EVENTS,
  STREAMING_REQUEST,
} from './_support.ts'

const INITIAL_EVENTS = SSE_EVENTS.slice(0, 3)
const EVENTS_WITH_ERROR = [...INITIAL_EVENTS, formatSseEvent(buildErrorResponse('overloaded_error', 'Overloaded'))]
const STREAM_FAILURES = {
  silence: [INITIAL_EVENTS, 'stall', 'upstream-timeout'],
  'a clean end': [INITIAL_EVENTS, 'end', 'ended-early'],
  'a reset': [INITIAL_EVENTS, 'reset', 'upstream-unreachable'],
  'an error event': [EVENTS_WITH_ERROR, 'end', 'error-event'],
  'an end before message_stop': [SSE_EVENTS.slice(0, -1), 'end', 'ended-early'],
} as const

export default scenario({
  guarantee:
    'An upstream stream failure is visible to the client; its ledger row is not completed, keeps known usage and has an estimated cost.',
  seeds: 5,
  async run(world) {
    const { gateway, upstream, choose, network } = world
    await gateway.start({ GATEWAY_UPSTREAM_TIMEOUT_SECONDS: '10' })
    const { token } = await mintBoundOrUnboundKey(world)
    const [events, ending, failureReason] =
      STREAM_FAILURES[choose.each('break', Object.keys(STREAM_FAILURES)) as keyof typeof STREAM_FAILURES]
    upstream.answerNext(buildStreamResponse([...events, 1000], { termination: ending }))

    const response = await gateway.send(token, STREAMING_REQUEST)

    assert.deepEqual([response.text, response.complete], [events.join(''), ending === 'end'])
    assertLedgerRow(gateway.ledger()[0], {
      status: 'upstream-error',
      failure_reason: failureReason,
      input_tokens: 1200,
      usage_complete: false,
      cost_usd: null,
    })
    assert(Number(gateway.ledger()[0]?.estimated_cost_usd) > INPUT_COST_USD)
    assert.equal(upstream.requests.length, 1)

    upstream.answerNext(buildStreamResponse([...SSE_EVENTS, 1000], { termination: 'reset' }))
    assert(
      (await gateway.send(token, STREAMING_REQUEST)).complete,
      'a reset after message_stop must not truncate the response',
    )
    assertLedgerRow(gateway.ledger()[1], { status: 'completed' })

    network.partition('gateway', 'anthropic.test')
    assertGatewayError(await gateway.send(token), 502, 'upstream-unreachable', 'retry')
    assertLedgerRow(gateway.ledger()[2], { status: 'upstream-error', status_code: 502, cost_usd: 0 })
  },
})
