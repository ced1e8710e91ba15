import assert from 'node:assert/strict'
import { gzipSync } from 'node:zlib'
import { buildMessageBody, MODEL, PROMPT, scenario } from '../../world/index.ts'
import { assertGatewayError, assertLedgerRow, JSON_HEADERS, REQUEST_BODY } from './_support.ts'

const OTHER_MODEL = 'claude-opus-4-8'
const buildRequestWithContentType = (contentType: string | string[]) => ({
  body: REQUEST_BODY,
  headers: { 'content-type': contentType },
})
const nested = JSON.parse(`${'['.repeat(512)}${']'.repeat(512)}`)

const CASES = [
  [409, 'model-not-bound', { body: buildMessageBody(OTHER_MODEL) }],
  [409, 'model-not-bound', { body: buildMessageBody(PROMPT) }],
  [409, 'model-not-bound', { body: buildMessageBody(OTHER_MODEL), path: '/v1/messages/count_tokens' }],
  [409, 'model-not-bound', { body: buildMessageBody(MODEL, { tools: [{ name: 'advisor', model: OTHER_MODEL }] }) }],
  [409, 'model-not-bound', { body: buildMessageBody(MODEL, { fallbacks: [{ model: OTHER_MODEL }] }) }],
  [409, 'duplicate-json-key', { body: `{"model":"${MODEL}","${PROMPT}":1,"${PROMPT}":2}`, headers: JSON_HEADERS }],
  [409, 'body-not-json-object', { body: `{"model":"${MODEL}",${PROMPT}}`, headers: JSON_HEADERS }],
  [409, 'body-not-json-object', { body: `\ufeff${REQUEST_BODY}`, headers: JSON_HEADERS }],
  [
    409,
    'unsupported-content-type',
    { body: gzipSync(REQUEST_BODY), headers: { ...JSON_HEADERS, 'content-encoding': 'gzip' } },
  ],
  [409, 'unsupported-content-type', buildRequestWithContentType('application/json; charset=utf-7')],
  [409, 'unsupported-content-type', buildRequestWithContentType(['application/json', 'text/plain'])],
  [413, 'json-too-deep', { body: buildMessageBody(MODEL, { nested }) }],
  [403, 'unsupported-request-path', { method: 'PUT' }],
  [403, 'unsupported-request-path', { path: '/v1/%6dessages' }],
  [403, 'unsupported-request-path', { path: '//v1/messages' }],
  [403, 'unsupported-request-path', { path: '/v1/messages/batches/..' }],
] as const

export default scenario({
  guarantee:
    'A rejected request sends no byte upstream and gets one ledger row; its error code is logged and its content is not.',
  adr: ['0141 D1', '0141 D4'],
  proves: ['wrong-model-sends-nothing', 'refusal-never-quotes-prompt', 'other-paths-refused'],
  seeds: 3,
  async run({ gateway, upstream }) {
    const { token, key_id } = await gateway.boundKey()

    for (const [status, code, request] of CASES) {
      assertGatewayError(await gateway.send(token, { ...request, keepAlive: true }), status, code)
      assertLedgerRow(gateway.ledger().at(-1), {
        status: 'refused',
        status_code: status,
        refusal_reason: code,
        cost_usd: 0,
      })
    }

    assert.equal(upstream.requests.length, 0)
    assert.equal(gateway.ledger().length, CASES.length)
    const logs = JSON.stringify(gateway.host.logs)
    assert(logs.includes('model-not-bound') && !logs.includes(PROMPT))
    assert.equal((await gateway.send(token, { keepAlive: true })).status, 200)
    const { receipt } = await gateway.revoke(key_id)
    assert.deepEqual(receipt?.models, [MODEL])
    assert.deepEqual([receipt?.requests, receipt?.refusals['model-not-bound']], [CASES.length + 1, 5])
  },
})
