import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { assertGatewayError } from './_support.ts'

const TRAVERSAL_SEGMENTS = [
  '..',
  '.',
  '%2e%2E',
  '.%2e',
  '%252e%252e',
  '%%32%65%2e',
  '..%2fx',
  '..\\x',
  '..%5Cx',
  '..;x',
  'x%2f..',
]

export default scenario({
  guarantee: "An unbound key can request any path under its account's base URL, and no path outside it.",
  seeds: 2,
  async run({ gateway, upstream }) {
    const { token } = await gateway.unboundKey({ provider_binding: 'zai-harness' })
    const sendRequest = (path: string, method = 'GET') => gateway.send(token, { method, path, body: undefined })

    for (const segment of TRAVERSAL_SEGMENTS)
      assertGatewayError(await sendRequest(`/v1/${segment}/admin`), 400, 'invalid-request-path')
    assertGatewayError(await sendRequest('/v1/..'), 400, 'invalid-request-path')
    assert.equal(upstream.requests.length, 0)

    const paths = ['/v1/models/glm-5.3', '/v1/files/a..b/.c?up=../..', '//other.test/x']
    for (const path of paths) assert.equal((await sendRequest(path)).status, 404)
    assert.equal((await sendRequest('/', 'HEAD')).status, 404)
    assert.deepEqual(
      upstream.requests.map(({ lane: provider, url }) => `${provider} ${url}`),
      [...paths, '/'].map((path) => `zai-harness /api/anthropic${path}`),
    )
  },
})
