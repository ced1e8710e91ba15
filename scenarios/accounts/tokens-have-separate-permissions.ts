import assert from 'node:assert/strict'
import {
  buildMintRequest,
  buildUnboundMintRequest,
  CONTROL_TOKEN,
  OPERATOR_TOKEN,
  READ_TOKEN,
  scenario,
} from '../../world/index.ts'
import { READ_ROUTES } from '../mint/_support.ts'

export default scenario({
  guarantee:
    'Only the control token mints, only the operator token changes operator state, and the read token changes nothing.',
  seeds: 1,
  async run({ gateway, accounts }) {
    const { key_id } = await gateway.boundKey()
    const setState = { method: 'PUT', path: '/control/v3/accounts/legacy-anthropic/state', body: { state: 'draining' } }
    const expectedStatuses = [
      [{ method: 'POST', path: '/control/v1/keys', body: buildUnboundMintRequest() }, [403, 403, 201]],
      [{ method: 'POST', path: '/control/v2/keys', body: buildMintRequest('a') }, [403, 403, 200]],
      [{ method: 'POST', path: '/control/v3/keys', body: buildMintRequest('b') }, [403, 403, 200]],
      [{ method: 'DELETE', path: `/control/v1/keys/${key_id}`, body: undefined }, [403, 200, 200]],
      [setState, [403, 200, 403]],
      ...[...READ_ROUTES, '/control/v3/audit'].map((path) => [
        { method: 'GET', path, body: undefined },
        [200, 200, 200],
      ]),
    ] as Array<[typeof setState, number[]]>

    for (const [request, expected] of expectedStatuses) {
      const statuses = []
      for (const token of [READ_TOKEN, OPERATOR_TOKEN, CONTROL_TOKEN])
        statuses.push((await gateway.send(token, request)).status)
      assert.deepEqual(statuses, expected, `${request.method} ${request.path}`)
    }
    // None of the three is a key for the data plane.
    for (const token of [READ_TOKEN, OPERATOR_TOKEN, CONTROL_TOKEN])
      assert.equal((await gateway.send(token)).status, 401)

    await gateway.start({ GATEWAY_OPERATOR_TOKEN: '', GATEWAY_READ_TOKEN: '' })
    const enable = { ...setState, body: { state: 'enabled' } }
    assert.equal((await gateway.send(OPERATOR_TOKEN, enable)).status, 401)
    assert.equal((await gateway.send('', enable)).status, 401)
    assert.match((await gateway.send(CONTROL_TOKEN, enable)).json.detail, /GATEWAY_OPERATOR_TOKEN/)
    assert.equal((await accounts.getView('legacy-anthropic')).administrative_state, 'draining')
  },
})
