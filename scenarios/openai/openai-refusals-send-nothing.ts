import assert from 'node:assert/strict'
import { API_PATHS, buildApiRequest, OPENAI_MODEL, scenario } from '../../world/index.ts'
import { mintOpenAiKey, OPENAI_APIS } from './_support.ts'

export default scenario({
  guarantee: "A key is bound to one API and its models. A refusal uses that API's envelope and sends nothing upstream.",
  seeds: 2,
  async run(world) {
    const { gateway, upstream, choose } = world
    const api = choose.each('api', OPENAI_APIS)
    const { token } = await mintOpenAiKey(world, api, { additional_models: ['gpt-5.5'] })
    const buildRequest = (fields: object) => buildApiRequest(api, OPENAI_MODEL, fields)
    const otherPath = API_PATHS[api === 'openai-chat' ? 'openai-responses' : 'openai-chat']
    const upgradeHeaders = { connection: 'Upgrade', upgrade: 'websocket' }
    const cases = [
      [409, 'model-not-bound', buildRequest({ model: 'gpt-5' })],
      [409, 'model-not-bound', buildRequest({ tools: [{ type: 'image_generation', model: 'gpt-image-2' }] })],
      [409, 'model-not-bound', buildRequest({ moderation: { model: 'omni-moderation-latest' } })],
      [409, 'unsupported-request-field', buildRequest({ background: true })],
      [409, 'unsupported-request-field', buildRequest({ conversation: 'conv_1' })],
      [409, 'unsupported-request-field', buildRequest({ billing_policy: {} })],
      [403, 'unsupported-request-path', { ...buildRequest({}), path: otherPath }],
      [403, 'unsupported-request-path', { ...buildRequest({}), path: '/v1/batches' }],
      [426, 'websocket-not-supported', { path: API_PATHS[api], body: undefined, headers: upgradeHeaders }],
    ] as const

    for (const [status, code, request] of cases) {
      const { json, headers, ...response } = await gateway.send(token, request)
      assert.deepEqual([response.status, json.type, json.error.code, json.error.param], [status, undefined, code, null])
      assert.deepEqual([headers['x-should-retry'], headers['retry-after']], ['false', '0'])
    }
    assert.equal((await gateway.send('unknown-key', buildRequest({}))).json.error.code, 'invalid-key')
    assert.equal(upstream.requests.length, 0)

    assert.equal((await gateway.send(token, buildRequest({ model: 'gpt-5.5', background: false }))).status, 200)
  },
})
