import assert from 'node:assert/strict'
import { readFixture, scenario } from '../../world/index.ts'
import { assertGatewayError } from './_support.ts'

const VECTORS = String(readFixture('vectors/preflight.jsonl'))
  .trimEnd()
  .split('\n')
  .map((line) => JSON.parse(line))

export default scenario({
  guarantee:
    'With a bound key, every body validation vector gets its expected result; the upstream gets identical bytes or none.',
  adr: ['0141 D4'],
  proves: ['two-paths-allowed', 'other-paths-refused', 'unparseable-body-refused', 'duplicate-keys-refused'],
  seeds: 2,
  async run({ gateway, upstream, note }) {
    for (const { name, path, content_type, body, body_base64, bound_model, expect } of VECTORS) {
      note(name)
      const { token } = await gateway.boundKey({ effective_model: bound_model })
      const bytes = body_base64 ? Buffer.from(body_base64, 'base64') : Buffer.from(body)
      const requestCountBefore = upstream.requests.length

      const response = await gateway.send(token, {
        path,
        body: bytes,
        headers: { 'content-type': content_type ?? undefined },
      })

      const forwarded = upstream.requests.slice(requestCountBefore).map((request) => request.body)
      assert.deepEqual(forwarded, expect.result === 'ok' ? [bytes] : [])
      if (expect.result === 'ok') assert.equal(response.status, expect.status)
      else assertGatewayError(response, expect.status, expect.result)
    }
    assert.equal(gateway.ledger().length, VECTORS.length)
  },
})
