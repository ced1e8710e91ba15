import assert from 'node:assert/strict'
import { createServer } from 'node:http'
import { scenario } from '../../world/index.ts'
import { expectSpawnRefused, isRevokeRequest, listMintRequests } from './_support.ts'

const RESPONSE_MARKER = 'Text from the reply'
const selectedDecision = {
  outcome: 'selected',
  reason: 'matched-policy',
  effective_model: 'claude-opus-5-6',
  note: RESPONSE_MARKER,
}
const issuedResponse = { credential_state: 'issued', key_id: 'KEY', token: RESPONSE_MARKER, decision: selectedDecision }

const MINT_RESPONSES: Record<string, [status: number, body: unknown, reason: string]> = {
  'a replay': [200, { ...issuedResponse, credential_state: 'withheld-replay', token: null }, 'withheld-replay'],
  'a token that was not issued': [200, { ...issuedResponse, credential_state: 'not-applicable' }, 'malformed-reply'],
  'held, with a token': [
    200,
    { ...issuedResponse, decision: { ...selectedDecision, outcome: 'held', reason: `why-not: ${RESPONSE_MARKER}` } },
    'why-not',
  ],
  'rejected, in prose': [200, { decision: { outcome: 'rejected', reason: RESPONSE_MARKER } }, 'malformed-reply'],
  'issued, with no token': [200, { ...issuedResponse, token: '' }, 'malformed-reply'],
  'bound to another model': [
    200,
    { ...issuedResponse, decision: { ...selectedDecision, effective_model: 'glm-5' } },
    'malformed-reply',
  ],
  'no decision': [200, {}, 'malformed-reply'],
  'not an object': [200, RESPONSE_MARKER, 'malformed-reply'],
  'a conflict': [409, { detail: RESPONSE_MARKER, code: 'mint-attempt-conflict' }, 'mint-attempt-conflict'],
  'an error in prose': [502, { detail: RESPONSE_MARKER, code: RESPONSE_MARKER }, 'http-502'],
}

export default scenario({
  guarantee:
    "Only a mint response that is both `selected` and `issued` starts a child, and an error echoes only the response's code.",
  adr: ['0141 D2'],
  proves: ['client-needs-selected-and-issued', 'mint-error-omits-body'],
  seeds: 1,
  async run(world) {
    const { factory, agents, network, host, choose } = world
    const [status = 0, body, reason] = MINT_RESPONSES[choose.each('reply', Object.keys(MINT_RESPONSES))] ?? []
    const server = createServer((request, response) =>
      request.resume().on('end', () => {
        response.statusCode = request.method === 'POST' ? status : 404
        response.end(JSON.stringify(request.method === 'POST' ? body : {}))
      }),
    )
    await host('odd-gateway').startProcess().ports.network.listen(server, { host: '0.0.0.0', port: 80 })
    factory.configure({ gateway_base_url: 'http://odd-gateway' })
    await factory.arm()

    const rejection = await expectSpawnRefused(factory.spawn())

    assert.equal(rejection.reason, reason)
    assert(!JSON.stringify([rejection, rejection.message, factory.host.logs]).includes(RESPONSE_MARKER))
    assert.deepEqual([listMintRequests(world).length, agents.launched], [1, []])
    assert.equal(
      network.exchanges.some(isRevokeRequest),
      JSON.stringify(body).includes('KEY'),
      'a revoke must be sent if and only if the mint response has a key_id',
    )
  },
})
