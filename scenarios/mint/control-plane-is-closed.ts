import assert from 'node:assert/strict'
import { buildMintRequest, CONTROL_TOKEN, GATEWAY_URL, scenario } from '../../world/index.ts'
import { READ_ROUTES } from './_support.ts'

const POLICY_PATHS = [
  '/control/v2/policies',
  '/control/v2/decisions/dec_1',
  '/control/v2/explain',
  '/api/gateway/policies',
]

export default scenario({
  guarantee:
    'The control plane accepts only the control token, checks it before reading any body, and has no policy route.',
  adr: ['0140 Non-goals', '0141 D4'],
  proves: ['gateway-has-no-policy-routes'],
  seeds: 1,
  stores: ['file', 'postgres'],
  async run({ gateway, client, upstream }) {
    const key = await gateway.unboundKey()
    const routes = [
      ...READ_ROUTES.map((path) => ({ method: 'GET', path })),
      { method: 'POST', path: '/control/v1/keys' },
      { method: 'POST', path: '/control/v2/keys' },
      { method: 'DELETE', path: `/control/v1/keys/${key.key_id}` },
    ]

    for (const route of routes) {
      for (const token of ['', key.token, CONTROL_TOKEN.slice(0, -1)]) {
        // The body is never sent, so a gateway that read it before authenticating would never respond.
        const call = gateway.open(token, { ...route, headers: { 'content-length': '100' } })
        call.outgoing.flushHeaders()
        assert.equal((await call.readResponse()).json.code, 'unauthenticated')
        call.outgoing.destroy()
      }
    }
    for (const path of POLICY_PATHS) {
      for (const [method, body] of [['GET'], ['POST', buildMintRequest('att-1')]] as const) {
        assert.equal((await gateway.control(method, path, body)).json.detail, 'invalid-key')
      }
    }

    assert.equal(upstream.requests.length, 0)
    assert.equal((await gateway.leases()).length, 1)
    const health = await client().send({ url: `${GATEWAY_URL}/healthz` })
    assert.deepEqual(health.json, { status: 'ok', providers: ['anthropic', 'zai-harness'] })
  },
})
