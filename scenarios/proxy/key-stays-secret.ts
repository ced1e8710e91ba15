import assert from 'node:assert/strict'
import { buildMessageBody, PROVIDER_KEYS, scenario } from '../../world/index.ts'
import { assertGatewayError } from './_support.ts'

export default scenario({
  guarantee: 'A key is accepted in either credential header, and is never echoed from any part of a request.',
  adr: ['0141 D3', '0141 D4'],
  // The client puts its token in a URL, so the simulation timeline contains it.
  waives: ['no-secret-leaks'],
  seeds: 3,
  async run({ gateway, upstream, network }) {
    const { token } = await gateway.boundKey()
    const otherKey = await gateway.boundKey()
    const forgedToken = token.slice(0, -4) + (token.endsWith('AAAA') ? 'BBBB' : 'AAAA')
    const mintCount = network.exchanges.length

    for (const headers of [
      { 'x-api-key': token },
      { 'x-api-key': token, authorization: undefined },
      { 'x-api-key': '' },
    ])
      assert.equal((await gateway.send(token, { headers })).status, 200)
    for (const headers of [
      { authorization: undefined },
      { authorization: `Bearer ${forgedToken}` },
      { authorization: `Basic ${token}` },
      { authorization: [`Bearer ${token}`, `Bearer ${otherKey.token}`] },
      { 'x-api-key': otherKey.token },
    ])
      assertGatewayError(await gateway.send(token, { headers }), 401, 'invalid-key')
    await gateway.send(token, { path: `/v1/${token}?key=${token}` })
    await gateway.send(token, { body: buildMessageBody(token) })
    await gateway.send(token, { headers: { 'content-type': token } })
    for (const view of ['/metrics', '/control/v2/routes/recent', '/control/v2/spend?by=model'])
      await gateway.control('GET', view)

    assert.equal(gateway.ledger().length, 6, 'only authenticated requests have rows')
    assert.deepEqual(
      upstream.requests.map(({ headers }) => [headers['x-api-key'], headers.authorization]),
      Array(3).fill([PROVIDER_KEYS.anthropic, undefined]),
    )
    const responses = network.exchanges.slice(mintCount).map(({ response }) => String(Buffer.concat(response)))
    const serializedOutput = JSON.stringify([
      responses,
      gateway.host.logs,
      gateway.host.files.readAll(),
      upstream.requests,
    ])
    assert(!serializedOutput.includes(token.slice(-43)))
  },
})
