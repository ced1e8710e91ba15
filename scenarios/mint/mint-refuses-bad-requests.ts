import assert from 'node:assert/strict'
import { buildMintRequest, buildUnboundMintRequest, CONTROL_TOKEN, scenario } from '../../world/index.ts'

const ACCOUNT_FIELDS = ['provider_binding', 'account_id', 'upstream', 'base_url', 'route_binding']
const SUPERSEDE_FIELDS = ['retry_of_decision_id', 'supersedes_decision_id', 'fallback_position']

export default scenario({
  guarantee:
    'A mint request with an account field, a supersede field or a malformed value gets a specific error and stores nothing.',
  adr: ['0141 D2', '0141 D3', '0141 Non-goals'],
  proves: ['caller-cannot-name-account', 'no-supersede-fields'],
  seeds: 2,
  stores: ['file', 'postgres'],
  async run({ gateway }) {
    await gateway.start({ GATEWAY_ZAI_HARNESS_BASE_URL: '', GATEWAY_ZAI_HARNESS_API_KEY: '' })
    async function assertRejected(version: string, body: unknown, expected: string, detail: RegExp) {
      const { status, json } = await gateway.control('POST', `/control/${version}/keys`, body)
      assert.equal(`${status} ${json.code}`, expected)
      assert.match(json.detail, detail)
    }
    const validRequest = buildMintRequest('att-1')
    const assertInvalidRequest = (body: unknown, detail: RegExp) =>
      assertRejected('v2', body, '422 invalid-request', detail)

    for (const field of [...ACCOUNT_FIELDS, ...SUPERSEDE_FIELDS, '__proto__']) {
      await assertInvalidRequest({ ...validRequest, [field]: 'anthropic' }, new RegExp(field))
    }
    await assertInvalidRequest({ ...validRequest, [CONTROL_TOKEN]: 1 }, /REDACTED/)
    await assertInvalidRequest(
      { ...validRequest, mint_attempt_id: '🙂'.repeat(129) },
      /mint_attempt_id: must be 1 to 128/,
    )
    await assertInvalidRequest({ ...validRequest, effective_model: '' }, /effective_model/)
    await assertInvalidRequest({ ...validRequest, issue_number: 0 }, /issue_number/)
    await assertInvalidRequest({ ...validRequest, ttl_seconds: 1.5 }, /ttl_seconds/)
    await assertInvalidRequest('[]', /expected object/)
    await assertInvalidRequest('{"mint_attempt_id":', /not JSON/)
    await assertInvalidRequest(
      Buffer.from(JSON.stringify({ ...validRequest, principal_id: 'café' }), 'latin1'),
      /UTF-8/,
    )
    await assertRejected(
      'v2',
      { ...validRequest, session_id: CONTROL_TOKEN },
      '422 credential-shaped-value',
      /session_id/,
    )
    await assertRejected(
      'v2',
      JSON.stringify(validRequest).padEnd(16_385),
      '413 request-too-large',
      /MAX_CONTROL_REQUEST_BYTES/,
    )
    await assertRejected(
      'v1',
      buildUnboundMintRequest({ provider_binding: 'zai-harness' }),
      '422 account-not-configured',
      /credential/,
    )
    await assertRejected('v1', buildUnboundMintRequest({ ttl_seconds: 86_401 }), '422 key-policy-refused', /TTL/)
    assert.deepEqual(await gateway.leases(), [])

    const maxSizeResponse = await gateway.control(
      'POST',
      '/control/v2/keys',
      JSON.stringify(validRequest).padEnd(16_384),
    )
    assert.equal(maxSizeResponse.json.credential_state, 'issued')
    assert.doesNotMatch(maxSizeResponse.text, /retry_of|supersede|fallback/)
    for (const id of ['🙂'.repeat(128), '\ud83d', '\ud83e', '\0']) {
      assert.equal((await gateway.mint(buildMintRequest(id))).credential_state, 'issued')
    }
  },
})
