import assert from 'node:assert/strict'
import { buildJsonResponse, buildMessageBody, scenario } from '../../world/index.ts'
import { buildStreamResponse, REQUEST_BODY, SSE_EVENTS } from '../proxy/_support.ts'

const ERRORS = [401, 403, 429, 500, 529, 'reset'] as const

export default scenario({
  guarantee: 'Only provider errors degrade an account; bad requests, client aborts and gateway rejections do not.',
  seeds: 3,
  stores: ['file', 'postgres'],
  async run({ gateway, upstream, choose, sleep }) {
    const { token } = await gateway.boundKey()
    const getAccountHealth = async (query = '') => {
      const [account] = (await gateway.control('GET', `/control/v2/accounts${query}`)).json.accounts
      return `${account.health} ${account.observed_error_count}`
    }
    const sendRequests = async (requestCount: number, status: number | 'reset') => {
      upstream.answerAll(() =>
        status === 'reset'
          ? buildStreamResponse([SSE_EVENTS[0] ?? ''], { termination: 'reset' })
          : buildJsonResponse(status, {}),
      )
      for (let count = 0; count < requestCount; count++) await gateway.send(token)
    }
    upstream.answerAll(() => ({ headersAfterMs: 60_000 }))
    for (let count = 0; count < 3; count++) {
      await gateway.send(token, { body: buildMessageBody('claude-opus-4-8') })
      const { outgoing } = gateway.open(token)
      outgoing.end(REQUEST_BODY)
      await sleep(1000)
      outgoing.destroy()
    }
    assert.equal(await getAccountHealth(), 'unverified 0')

    await sendRequests(3, 400)
    assert.equal(await getAccountHealth(), 'healthy 0')
    const error = choose.each('error', ERRORS)
    await sendRequests(2, error)
    assert.equal(await getAccountHealth(), 'healthy 2')
    await sendRequests(1, error)
    assert.equal(await getAccountHealth(), 'degraded 3')
    await sendRequests(1, 200)
    assert.equal(await getAccountHealth(), 'degraded 3')
    await sendRequests(2, 200)
    assert.equal(await getAccountHealth(), 'healthy 3')

    await sleep(62_000)
    assert.deepEqual(
      [await getAccountHealth('?window_seconds=60'), await getAccountHealth()],
      ['unverified 0', 'healthy 3'],
    )
  },
})
