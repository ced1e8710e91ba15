import assert from 'node:assert/strict'
import { buildPinPolicy, OPERATOR_TOKEN, scenario } from '../../world/index.ts'
import { formatOutcome, MINIMAL_MUTATION, POLICIES_PATH } from './_support.ts'

export default scenario({
  guarantee:
    "The audit log records the host's operator id as the actor; the token is read from the environment and never stored.",
  adr: ['0140 D2'],
  proves: ['actor-from-boundary', 'claimed-actor-is-422', 'no-token-fingerprint', 'operator-token-env-only'],
  seeds: 1,
  async run({ factory, weather }) {
    const { files } = factory.host
    assert.equal(formatOutcome(await factory.mutate({ ...MINIMAL_MUTATION, actor: 'mallory' })), '422 invalid-request')
    const nestedActorMutation = {
      kind: 'create',
      expected_revision: 0,
      policy: { ...buildPinPolicy('main', 'glm-1'), actor: 'mallory' },
    }
    assert.equal(formatOutcome(await factory.mutate(nestedActorMutation)), '422 invalid-request')

    // Apply the same mutation at the same timestamp with two tokens: any value derived from `token` would differ.
    weather('calm')
    const traces = []
    for (const token of [OPERATOR_TOKEN, 'another-token']) {
      await factory.start({ HYDRAFLOW_OPERATOR_TOKEN: token })
      factory.host.jumpClock(Date.UTC(2030, 0, 1) - (factory.process?.ports.clock.nowMs() ?? 0))
      const headers = { authorization: `Bearer ${token}` }
      const { json } = await factory.api(`${POLICIES_PATH}/mutations`, { body: MINIMAL_MUTATION, headers })
      traces.push({ json, files: files.readAll(), log: factory.host.logs.at(-1) })
      files.remove(factory.getPaths().snapshot)
      files.remove(factory.getPaths().audit)
    }
    assert.equal(traces[0]?.json.actor, 'operator')
    assert.deepEqual(traces[0], traces[1])

    await factory.start({ HYDRAFLOW_OPERATOR_TOKEN: OPERATOR_TOKEN, HYDRAFLOW_OPERATOR_ID: ' alice ' })
    assert.equal((await factory.mutate(MINIMAL_MUTATION)).json.actor, 'alice')
    assert.equal(factory.audit()[0].actor, 'alice')

    factory.configure({ operator_token: 'from-the-file' } as object)
    await assert.rejects(factory.start({ HYDRAFLOW_OPERATOR_TOKEN: undefined }), /operator_token is not a known key/)
  },
})
