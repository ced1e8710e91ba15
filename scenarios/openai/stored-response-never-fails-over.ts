import assert from 'node:assert/strict'
import { buildApiRequest, buildJsonResponse, buildOpenAiError, OPENAI_MODEL, scenario } from '../../world/index.ts'
import { assertLedgerRow } from '../proxy/_support.ts'
import { mintOpenAiKey, OPENAI_COST_USD } from './_support.ts'

const QUOTA_ERROR = buildJsonResponse(429, buildOpenAiError('insufficient_quota', 'You exceeded your current quota.'))

export default scenario({
  guarantee: 'An exhausted OpenAI quota fails over, unless the request continues a response that one account stores.',
  seeds: 3,
  async run(world) {
    const { gateway, upstream } = world
    const { token } = await mintOpenAiKey(world, 'openai-responses', { fallback_on: ['credit_exhausted'] })
    const sendRequest = (fields: object) =>
      gateway.send(token, buildApiRequest('openai-responses', OPENAI_MODEL, fields))

    upstream.answerNext(QUOTA_ERROR)
    assert.equal((await sendRequest({})).status, 200)
    assertLedgerRow(gateway.ledger()[0], {
      cost_usd: OPENAI_COST_USD,
      attempts: [
        { account_id: 'first', status_code: 429, cause: 'credit_exhausted' },
        { account_id: 'second', status_code: 200, cause: null },
      ],
    })

    // The second request finds its account cooling down, and must still stay on it.
    upstream.answerNext(QUOTA_ERROR)
    assert.equal((await sendRequest({ previous_response_id: 'resp_1' })).status, 429)
    assert.equal((await sendRequest({ previous_response_id: 'resp_1' })).status, 200)
    assert.deepEqual(
      upstream.requests.map(({ accountId }) => accountId),
      ['first', 'second', 'second', 'second'],
    )
  },
})
