import assert from 'node:assert/strict'
import { buildMessageBody, MODEL, scenario } from '../../world/index.ts'
import { ALL_CAUSES, OVERLOADED, startWithAccounts } from './_support.ts'

const HAIKU = 'claude-haiku-4-5'
const OPUS = 'claude-opus-4-8'

export default scenario({
  guarantee: "A request's model must be one of its key's, and match the `models` of every account that it reaches.",
  seeds: 1,
  async run(world) {
    const { gateway, accounts, upstream } = world
    const { responses, traceRequest } = await startWithAccounts(world, [
      { id: 'no-opus', models: ['claude-sonnet-*', 'claude-haiku-*'] },
      { id: 'sonnet-only', models: [MODEL] },
      { id: 'any' },
    ])
    const boundKey = await accounts.mintKey({ additional_models: [HAIKU, OPUS], fallback_models: ['claude-fable-5-2'] })
    assert.equal(await traceRequest(boundKey, HAIKU), '200 no-opus')
    assert.equal(await traceRequest(boundKey, OPUS), 'model-not-allowed')
    assert.equal(await traceRequest(boundKey, 'claude-fable-5-2'), 'model-not-bound')

    const unboundKey = await gateway.unboundKey()
    assert.equal(await traceRequest(unboundKey, HAIKU), '200 no-opus')
    assert.equal(await traceRequest(unboundKey, OPUS), 'model-not-allowed')
    const forwardedCount = upstream.requests.length
    for (const request of [
      { path: '/v1/messages/batches', body: { requests: [{ custom_id: 'a', params: buildMessageBody(OPUS) }] } },
      { body: buildMessageBody(MODEL, { tools: [{ type: 'advisor_20260301', name: 'advisor', model: OPUS }] }) },
      { body: `{"model":"${MODEL}","max_tokens":1,"messages":[],"model":"${OPUS}"}` },
    ]) {
      const headers = { 'content-type': 'application/json' }
      await gateway.send(unboundKey.token, { ...request, headers })
      assert.equal(upstream.requests.length, forwardedCount, JSON.stringify(request))
    }

    responses['no-opus'] = OVERLOADED
    const movableKey = await accounts.mintKey({ ...ALL_CAUSES, additional_models: [HAIKU] })
    assert.equal(await traceRequest(movableKey, HAIKU), '200 no-opus any')
  },
})
