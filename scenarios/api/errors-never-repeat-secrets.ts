import assert from 'node:assert/strict'
import { buildPinPolicy, CONTROL_TOKEN, OPERATOR_TOKEN, scenario } from '../../world/index.ts'
import { FAKE_GITHUB_TOKEN } from '../workspace/_fixture.ts'
import { CANARY_PATH, formatOutcome, MINIMAL_MUTATION, OPERATOR_HEADERS, POLICIES_PATH } from './_support.ts'

const SECRETS_BY_LABEL = {
  'github-token': FAKE_GITHUB_TOKEN,
  'operator-token': OPERATOR_TOKEN,
  'gateway-control-token': CONTROL_TOKEN,
  'gateway-key': `hfgw_${'0'.repeat(26)}.${'k'.repeat(20)}`,
  'secret-assignment': 'password="correct-horse"',
}

const buildCreateMutation = (policy: object) => ({ kind: 'create', expected_revision: 0, policy })

export default scenario({
  guarantee:
    'A policy that contains a secret is rejected, and no error echoes a secret sent as a value, a key, an id or in the URL.',
  adr: ['0140 D7'],
  proves: ['credential-in-policy-refused', 'refusal-omits-the-secret', 'own-tokens-are-detected'],
  seeds: 1,
  async run({ factory }) {
    for (const [label, secret] of Object.entries(SECRETS_BY_LABEL)) {
      const response = await factory.mutate(
        buildCreateMutation(buildPinPolicy('leaky', 'glm-1', { principal_ids: [secret] })),
      )
      assert.equal(formatOutcome(response), '422 credential-shaped-value')
      assert.equal(response.json.detail, `policy "leaky" holds what looks like a secret (${label})`)
    }

    const responses = []
    for (const body of [
      buildCreateMutation(buildPinPolicy(FAKE_GITHUB_TOKEN, 'glm-1')),
      buildCreateMutation(buildPinPolicy(FAKE_GITHUB_TOKEN, 'glm-1', { repo_ids: [FAKE_GITHUB_TOKEN] })),
      buildCreateMutation(buildPinPolicy('a', 'glm-1', { roles: [FAKE_GITHUB_TOKEN] })),
      buildCreateMutation(buildPinPolicy('a', 'glm-1', { [FAKE_GITHUB_TOKEN]: [] })),
      { kind: 'disable', expected_revision: 0, policy_id: FAKE_GITHUB_TOKEN },
      { ...MINIMAL_MUTATION, kind: FAKE_GITHUB_TOKEN },
      `{"kind": ${FAKE_GITHUB_TOKEN}}`,
    ]) {
      const mutationResponse = await factory.mutate(body)
      assert(mutationResponse.status >= 400)
      responses.push(mutationResponse, await factory.api(`${POLICIES_PATH}/preview`, { body }))
    }
    for (const path of [`?repo=`, '/effective?requirement=concrete_model:', '/audit?limit=', '/audit?brief=', '/'])
      responses.push(await factory.api(POLICIES_PATH + path + FAKE_GITHUB_TOKEN))
    responses.push(await factory.api(`/api/gateway/shadow/decisions/${FAKE_GITHUB_TOKEN}`))
    responses.push(
      await factory.api(CANARY_PATH, { method: 'PUT', body: { repo: FAKE_GITHUB_TOKEN }, headers: OPERATOR_HEADERS }),
    )

    const serializedOutput = JSON.stringify([responses.map(({ text, headers }) => [text, headers]), factory.host.logs])
    assert(!serializedOutput.includes('xxxxxxxx'), serializedOutput)
    assert(responses.every(({ status }) => status < 500))
  },
})
