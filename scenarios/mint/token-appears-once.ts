import assert from 'node:assert/strict'
import { buildMessageBody, buildMintRequest, scenario } from '../../world/index.ts'
import { READ_ROUTES } from './_support.ts'

export default scenario({
  guarantee: 'A token appears in the response that issues it, and in no other response, file or log line.',
  adr: ['0141 D3'],
  proves: ['token-appears-once'],
  // The client deliberately puts its token in a URL, so the simulation trace contains it.
  waives: ['no-secret-leaks'],
  seeds: 2,
  stores: ['file', 'postgres'],
  async run({ gateway, network }) {
    const keys = [await gateway.boundKey({ mint_attempt_id: 'att-1' }), await gateway.unboundKey()]
    await gateway.mint(buildMintRequest('att-1'))
    for (const { token, key_id } of keys) {
      await gateway.send(token)
      await gateway.send(token, { body: buildMessageBody('glm-5.3') })
      assert.equal((await gateway.send(`hfgw_${key_id}.${'A'.repeat(43)}`)).status, 401)
      // Two likely client errors: `token` passed as the key id, and as the mint attempt id.
      assert.equal((await gateway.control('DELETE', `/control/v1/keys/${token}`)).status, 422)
      assert.equal((await gateway.control('POST', '/control/v2/keys', buildMintRequest(token))).status, 422)
    }
    for (const path of READ_ROUTES) assert.equal((await gateway.control('GET', path)).status, 200)
    for (const { key_id } of keys) await gateway.revoke(key_id)

    const responses = network.exchanges.map(({ response }) => Buffer.concat(response).toString())
    const serializedOutput = JSON.stringify([responses, gateway.host.files.readAll(), gateway.host.logs])
    for (const { token } of keys) assert.equal(serializedOutput.split(token.slice(-43)).length - 1, 1)
  },
})
