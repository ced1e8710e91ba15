import assert from 'node:assert/strict'
import { CONTROL_TOKEN, OPERATOR_TOKEN, scenario } from '../../world/index.ts'
import { formatOutcome, OPERATOR_HEADERS } from './_support.ts'

export default scenario({
  guarantee: "An operator write reaches the gateway only through the factory's gate and token, and keeps its error.",
  adr: ['0140 D2'],
  seeds: 1,
  async run({ factory, gateway }) {
    await gateway.start({ GATEWAY_OPERATOR_TOKEN: OPERATOR_TOKEN })
    const { key_id } = await gateway.boundKey()
    const sendWrite = (
      method: string,
      path: string,
      body?: object,
      headers: Record<string, string> = OPERATOR_HEADERS,
    ) => factory.api(`/api/gateway/${path}`, { method, body, headers })
    const writes = [
      ['PUT', 'budgets/team', { limit_usd: 5, expected_revision: 0 }],
      ['PUT', 'accounts/legacy-anthropic/state', { state: 'draining', expected_revision: 1 }],
      ['DELETE', 'budgets/team?expected_revision=2'],
      ['DELETE', `keys/${key_id}`],
    ] as const
    async function assertEveryWrite(expected: string, headers?: Record<string, string>) {
      for (const [method, path, body] of writes)
        assert.equal(formatOutcome(await sendWrite(method, path, body, headers)), expected, path)
    }
    const listAuditKinds = async () =>
      (await gateway.control('GET', '/control/v3/audit')).json.entries.map(({ kind }: { kind: string }) => kind)

    await assertEveryWrite('401 unauthenticated-operator', {})
    await assertEveryWrite('401 unauthenticated-operator', { authorization: `Bearer ${CONTROL_TOKEN}` })
    factory.configure({ gateway_policy_workspace_enabled: false })
    await assertEveryWrite('403 workspace-disabled')
    factory.configure({ gateway_policy_workspace_enabled: true })
    assert.deepEqual([await listAuditKinds(), (await gateway.leases()).length], [[], 1])

    for (const [method, path, body] of writes) assert.equal((await sendWrite(method, path, body)).status, 200, path)
    assert.deepEqual(await listAuditKinds(), ['abort', 'budget', 'account-state', 'budget'])

    const invalid = await sendWrite('PUT', 'budgets/team', { limit_usd: -1 })
    assert.match(`${formatOutcome(invalid)} ${invalid.json.detail}`, /^422 invalid-request limit_usd/)
    assert.equal(formatOutcome(await sendWrite(...writes[0])), '409 stale-revision')
    assert.equal(formatOutcome(await sendWrite('DELETE', 'budgets/absent')), '404 not-found')
    assert.equal(formatOutcome(await sendWrite('DELETE', 'budgets/..%2Fkeys')), '422 invalid-request')

    await gateway.start({ GATEWAY_OPERATOR_TOKEN: undefined })
    await assertEveryWrite('502 gateway-refused')
    await gateway.stop()
    await assertEveryWrite('504 gateway-unreachable')
  },
})
