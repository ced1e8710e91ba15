import assert from 'node:assert/strict'
import { FAILOVER_CAUSES, type FailoverCause } from '../../src/protocol/account.ts'
import { buildJsonResponse, formatSseEvent, type MockResponse, scenario } from '../../world/index.ts'
import { buildStreamResponse, SSE_EVENTS } from '../proxy/_support.ts'
import { buildProviderError, NO_CREDIT, OVERLOADED, RATE_LIMITED, startWithAccounts } from './_support.ts'

const buildDetailedError = (status: number, error_code: string) =>
  buildJsonResponse(status, {
    type: 'error',
    error: { type: 'api_error', message: 'Failed.', details: { error_code } },
  })
const STREAM_ERROR = formatSseEvent({ type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } })

/** Each response, with the cause that it fails over for. Null: the provider may have billed, or the client is at fault. */
const RESPONSES: Record<string, [MockResponse, FailoverCause | null]> = {
  'credit balance 400': [NO_CREDIT, 'credit_exhausted'],
  'billing 402': [buildProviderError(402, 'billing_error'), 'credit_exhausted'],
  'spend limit 429': [buildDetailedError(429, 'enforced_spend_limit_reached'), 'credit_exhausted'],
  429: [RATE_LIMITED, 'rate_limited'],
  401: [buildProviderError(401, 'authentication_error'), 'unavailable'],
  529: [OVERLOADED, 'unavailable'],
  400: [buildProviderError(400, 'invalid_request_error'), null],
  504: [buildProviderError(504, 'timeout_error'), null],
  'reset after the head': [buildStreamResponse([], { termination: 'reset' }), null],
  'error event': [buildStreamResponse([SSE_EVENTS[0] as string, STREAM_ERROR]), null],
}

export default scenario({
  guarantee:
    'A request fails over only for a listed cause that the provider cannot have billed, and then has one row that lists its attempts.',
  seeds: 1,
  async run(world) {
    const { gateway, accounts, choose, until } = world
    const { responses, traceRequest } = await startWithAccounts(world, [{ id: 'first' }, { id: 'second' }])
    const [response, cause] = RESPONSES[choose.each('response', Object.keys(RESPONSES))] as [
      MockResponse,
      FailoverCause,
    ]
    const unlistedKey = await accounts.mintKey({ fallback_on: FAILOVER_CAUSES.filter((other) => other !== cause) })
    const listedKey = await accounts.mintKey({ fallback_on: cause ? [cause] : [] })
    responses.first = response

    if (cause) {
      assert.equal(await traceRequest(listedKey), '200 first second')
      const [row, ...otherRows] = gateway.ledger()
      assert.deepEqual([row?.account_id, otherRows.length], ['second', 0])
      assert.deepEqual(row?.attempts?.[0], { account_id: 'first', status_code: response.status, cause })
      assert.equal((await accounts.getView('first')).last_error?.cause, cause)
    }
    await traceRequest(unlistedKey).catch(() => {})
    await until(() => gateway.ledger().at(-1)?.key_id === unlistedKey.key_id)
    assert.equal(world.upstream.requests.at(-1)?.accountId, 'first')
    if (!cause) return

    // The prompt cache is now on the second account.
    responses.first = undefined
    await world.sleep(600_000)
    assert.equal(await traceRequest(listedKey), '200 second')
    assert.equal((await gateway.leases())[0]?.account_id, 'second')
  },
})
