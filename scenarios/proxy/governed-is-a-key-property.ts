import assert from 'node:assert/strict'
import { buildMessageBody, MODEL, scenario } from '../../world/index.ts'
import { assertGatewayError, assertLedgerRow } from './_support.ts'

const OTHER_MODEL = 'claude-opus-4-8'

/** Client-supplied headers that claim `isGoverned` and `model`. The gateway must ignore them. */
const buildSpoofedHeaders = (isGoverned: boolean, model: string) => ({
  'x-hydraflow-governed': String(isGoverned),
  'x-hydraflow-effective-model': model,
  'x-hydraflow-route-decision-id': 'dec_claimed',
  'x-hydraflow-repo': 'acme/other',
  'x-original-url': '/v1/models',
  'x-http-method-override': 'GET',
})

export default scenario({
  guarantee: 'Only the key determines whether a request is validated: no header binds a v1 key or unbinds a bound key.',
  adr: ['0141 D4'],
  proves: ['governed-is-a-key-property'],
  seeds: 2,
  async run({ gateway, upstream }) {
    const [bound, unbound] = [await gateway.boundKey(), await gateway.unboundKey()]
    const body = buildMessageBody(OTHER_MODEL)

    for (const headers of [{}, buildSpoofedHeaders(false, OTHER_MODEL)]) {
      assertGatewayError(await gateway.send(bound.token, { body, headers }), 409, 'model-not-bound')
      assertLedgerRow(gateway.ledger().at(-1), { route_decision_id: 'dec_1' })
    }
    assertGatewayError(
      await gateway.send(bound.token, { body, headers: { 'x-api-key': unbound.token } }),
      401,
      'invalid-key',
    )
    assert.equal(upstream.requests.length, 0)

    for (const headers of [{}, buildSpoofedHeaders(true, MODEL)]) {
      assert.equal((await gateway.send(unbound.token, { body, headers })).status, 200)
      assertLedgerRow(gateway.ledger().at(-1), {
        model_requested: OTHER_MODEL,
        mint_decision_id: null,
        route_decision_id: null,
      })
    }
  },
})
