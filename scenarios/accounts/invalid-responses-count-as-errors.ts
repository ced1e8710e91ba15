import assert from 'node:assert/strict'
import { buildErrorResponse, buildJsonResponse, type MockResponse, scenario } from '../../world/index.ts'
import { ALL_CAUSES, startWithAccounts } from './_support.ts'

const RESPONSES: Record<string, MockResponse> = {
  'error envelope': buildJsonResponse(200, buildErrorResponse('api_error', 'Failed.')),
  HTML: { headers: { 'content-type': 'text/html' }, body: ['<html>Sign in to the network</html>'] },
}

export default scenario({
  guarantee: 'A 200 that is not an API response degrades its account, and never fails over within its request.',
  seeds: 1,
  async run(world) {
    const { accounts, choose } = world
    const { responses, traceRequest } = await startWithAccounts(world, [{ id: 'first' }, { id: 'second' }])
    const key = await accounts.mintKey(ALL_CAUSES)
    responses.first = RESPONSES[choose.each('response', Object.keys(RESPONSES))]

    for (let count = 0; count < 3; count++) assert.equal(await traceRequest(key), '200 first')

    const { health, last_error, last_success_at } = await accounts.getView('first')
    assert.deepEqual([health, last_error?.status_code, last_success_at], ['degraded', 200, null])
    assert.equal(await traceRequest(key), '200 second')
  },
})
