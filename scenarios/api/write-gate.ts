import assert from 'node:assert/strict'
import { DATA_ROOT, OPERATOR_TOKEN, REPO, scenario } from '../../world/index.ts'
import { CANARY_PATH, formatOutcome, MINIMAL_MUTATION, OPERATOR_HEADERS, POLICIES_PATH } from './_support.ts'

const INVALID_AUTH_HEADERS = [
  {},
  { authorization: 'Bearer wrong' },
  { authorization: `Bearer ${OPERATOR_TOKEN.slice(0, -1)}` },
  { authorization: OPERATOR_TOKEN },
  { cookie: `authorization=Bearer ${OPERATOR_TOKEN}; token=${OPERATOR_TOKEN}`, 'x-api-key': OPERATOR_TOKEN },
]

export default scenario({
  guarantee:
    'Policy and canary writes require the workspace flag, a loopback bind, an operator identity and the token, in that order.',
  adr: ['0140 D2', '0141 D5'],
  proves: [
    'disabled-workspace-refuses',
    'non-loopback-refuses',
    'no-token-configured-refuses',
    'bad-bearer-is-401',
    'gate-refusal-order',
    'token-only-as-bearer',
    'default-is-read-only',
    'only-writes-are-authenticated',
    'dial-is-behind-the-gate',
  ],
  seeds: 1,
  async run({ factory, choose }) {
    const isWorkspaceEnabled = choose.each('switched on', [true, false])
    const bindAddress = choose.each('bind', ['127.0.0.1', '0.0.0.0'])
    const hasToken = choose.each('token set', [true, false])
    factory.configure({ gateway_policy_workspace_enabled: isWorkspaceEnabled, dashboard_host: bindAddress })
    await factory.start(hasToken ? {} : { HYDRAFLOW_OPERATOR_TOKEN: '' })
    // The write gate checks the socket's bound address, not the current `dashboard_host` in the settings file.
    factory.configure({ dashboard_host: bindAddress === '0.0.0.0' ? '127.0.0.1' : '0.0.0.0' })
    const rejectionCode = [
      !isWorkspaceEnabled && 'workspace-disabled',
      bindAddress === '0.0.0.0' && 'dashboard-not-loopback',
      !hasToken && 'no-operator-identity',
    ].find(Boolean)

    const sendWrites = async (headers: Record<string, string | undefined>) => [
      formatOutcome(await factory.api(`${POLICIES_PATH}/mutations`, { body: MINIMAL_MUTATION, headers })),
      formatOutcome(await factory.api(CANARY_PATH, { method: 'PUT', body: { repo: REPO }, headers })),
    ]
    const duplicateOutcome = (expectedOutcome: string) => [expectedOutcome, expectedOutcome]
    const filesBefore = factory.host.files.readAll()
    for (const headers of INVALID_AUTH_HEADERS)
      assert.deepEqual(
        await sendWrites(headers),
        duplicateOutcome(rejectionCode ? `403 ${rejectionCode}` : '401 unauthenticated-operator'),
      )
    assert.deepEqual(factory.host.files.readAll(), filesBefore)
    assert.deepEqual(
      await sendWrites(OPERATOR_HEADERS),
      duplicateOutcome(rejectionCode ? `403 ${rejectionCode}` : '200'),
    )

    const { revision, write_gate, editable } = (await factory.api(POLICIES_PATH)).json
    assert.deepEqual([revision, write_gate, editable], rejectionCode ? [0, rejectionCode, false] : [1, 'enabled', true])
    assert.equal((await factory.api('/healthz')).json.data_root, rejectionCode ? null : DATA_ROOT)
    const canary = (await factory.api(CANARY_PATH)).json
    assert.deepEqual([canary.state, canary.write_gate], [rejectionCode ? 'disarmed' : 'armed', write_gate])
    for (const readRoute of ['effective', 'audit'])
      assert.equal((await factory.api(`${POLICIES_PATH}/${readRoute}`)).status, 200)
    const body = { ...MINIMAL_MUTATION, expected_revision: revision }
    assert.equal((await factory.api(`${POLICIES_PATH}/preview?brief=1`, { body })).json.writable, true)
  },
})
