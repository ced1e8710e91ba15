import assert from 'node:assert/strict'
import { PROVIDER_KEYS, scenario } from '../../world/index.ts'
import { assertLedgerRow, JSON_HEADERS } from './_support.ts'

// Irregular whitespace and a lone surrogate: a proxy that parsed and re-serialized the body would change both.
const NON_CANONICAL_BODY = Buffer.from(
  '{ "messages" : [{"role":"user","content":"한 \\ud83d"}], "n":1.0,\n"model":"glm-5.3"}',
)
const END_TO_END_HEADERS = { 'anthropic-beta': 'a-2099-01-01,b', 'Anthropic-Future': '1', 'x-twice': ['one', 'two'] }
const HOP_BY_HOP_HEADERS = {
  connection: 'close, X-Hop',
  'x-hop': '1',
  te: 'trailers',
  'proxy-authorization': 'Basic eA==',
}
const CLIENT_HEADERS = Object.fromEntries(
  [
    ...['Cookie', 'forwarded', 'X-Forwarded-For', 'x-forwarded-proto', 'x-real-ip', 'cf-connecting-ip', 'cdn-loop'],
    ...['anthropic-workspace-id', 'anthropic-user-profile-id', 'OpenAI-Organization', 'openai-project'],
  ].map((name) => [name, '1']),
)

export default scenario({
  guarantee:
    'Path, query, body and unknown headers are forwarded unchanged, without headers that identify the client or choose who is billed.',
  adr: ['0141 D4'],
  seeds: 3,
  async run({ gateway, upstream, choose }) {
    const { token } = await (choose.each('key', ['bound', 'unbound']) === 'bound'
      ? gateway.boundKey({ effective_model: 'glm-5.3' })
      : gateway.unboundKey({ provider_binding: 'zai-harness' }))
    const framing = choose.each('framing', [{}, { 'transfer-encoding': 'chunked' }, { expect: '100-continue' }])
    const headers = {
      ...JSON_HEADERS,
      ...END_TO_END_HEADERS,
      ...HOP_BY_HOP_HEADERS,
      ...CLIENT_HEADERS,
      ...framing,
      'accept-encoding': 'gzip, br',
    }

    const response = await gateway.send(token, {
      path: '/v1/messages?beta=true&a=%2F..%20',
      body: NON_CANONICAL_BODY,
      headers,
    })

    assert.equal(response.status, 200)
    const [upstreamRequest] = upstream.requests
    assert(upstreamRequest)
    assert.deepEqual(
      [upstreamRequest.method, upstreamRequest.url],
      ['POST', '/api/anthropic/v1/messages?beta=true&a=%2F..%20'],
    )
    assert.deepEqual(upstreamRequest.body, NON_CANONICAL_BODY)
    const { 'content-length': _sized, 'transfer-encoding': _chunked, ...received } = upstreamRequest.headers
    assert.deepEqual(received, {
      ...JSON_HEADERS,
      host: 'zai.test',
      connection: 'keep-alive',
      authorization: `Bearer ${PROVIDER_KEYS['zai-harness']}`,
      'accept-encoding': 'identity',
      'anthropic-beta': 'a-2099-01-01,b',
      'anthropic-future': '1',
      'x-twice': 'one, two',
    })
    assert(upstreamRequest.rawHeaders.includes('Anthropic-Future'))
    assertLedgerRow(gateway.ledger()[0], { path: '/v1/messages', model_requested: 'glm-5.3', cost_unknown: false })
  },
})
