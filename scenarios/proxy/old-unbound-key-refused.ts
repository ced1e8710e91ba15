import assert from 'node:assert/strict'
import { REPO, scenario } from '../../world/index.ts'
import { assertGatewayError, assertLedgerRow, REQUEST_BODY } from './_support.ts'

const SPELLINGS = [REPO, 'acme-project-x', ' Acme/Project-X ']

export default scenario({
  guarantee: 'An unbound key minted before its repository was governed is rejected before the request body is read.',
  adr: ['0141 D4'],
  proves: ['old-unbound-key-refused', 'governed-match-ignores-spelling'],
  seeds: 2,
  async run({ gateway, upstream, choose }) {
    const governedRepoKey = await gateway.unboundKey({ repo_slug: choose.each('minted as', SPELLINGS) })
    const otherRepoKey = await gateway.unboundKey({ repo_slug: 'acme-web' })
    await gateway.start({ GATEWAY_GOVERNED_REPOS: choose.each('listed as', SPELLINGS) })

    const partialRequest = gateway.open(governedRepoKey.token)
    partialRequest.outgoing.write(REQUEST_BODY.slice(0, 20))

    assertGatewayError(await partialRequest.readResponse(), 403, 'unbound-governed-key')
    assertLedgerRow(gateway.ledger()[0], {
      status: 'refused',
      refusal_reason: 'unbound-governed-key',
      key_id: governedRepoKey.key_id,
    })
    const listModelsRequest = { method: 'GET', path: '/v1/models', body: undefined }
    assertGatewayError(await gateway.send(governedRepoKey.token, listModelsRequest), 403, 'unbound-governed-key')
    assert.equal(upstream.requests.length, 0)
    assert.equal((await gateway.send(otherRepoKey.token)).status, 200)
  },
})
