import { expect, test } from 'vitest'
import { ACCOUNTS, buildMapping, buildPolicySet, REPO, toRequirement } from '../../../fixtures/policies.ts'
import { getPolicyWarnings } from './warnings.ts'

const getWarningMessages = (policy, accounts = ACCOUNTS) =>
  getPolicyWarnings(buildPolicySet([{ id: 'p', ...policy }]).policies, {
    repo: REPO,
    repoClass: 'client',
    accounts,
  }).map(({ code, detail }) => `${code}: ${detail}`)
const requirement_map = [buildMapping('capability:balanced', 'glm-5.3')]

test.each([
  [{ action: { provider_lock: 'anthropic', requirement_map } }, /^never-servable: can never serve capability:balanced/],
  [{ action: { provider_lock: 'anthropic', account_pool: ['legacy-zai-harness'] } }, /^never-servable: can never be/],
  [{ match: { model_requirements: [toRequirement('capability:balanced')] } }, /^never-servable: .* maps no model/],
  [{ action: { account_pool: ['legacy-anthropic', 'zai'] } }, /^unknown-account: has zai in account_pool/],
  [{ match: { roles: ['planner'], principal_ids: ['triage'] } }, /^never-matches: can never match/],
  [
    { match: { model_requirements: [toRequirement('concrete_model:x')] }, action: { requirement_map } },
    /^never-matches: maps/,
  ],
  [
    { match: { model_requirements: [toRequirement('concrete_model:Opus')] } },
    /^never-matches: .* is literal_family:claude-opus/,
  ],
  [
    { action: { requirement_map: [buildMapping('concrete_model:x[1m]', 'glm-5.3')] } },
    /^never-matches: .* concrete_model:x$/,
  ],
  [{ match: { principal_ids: [' '] } }, /^never-matches: has a blank in principal_ids/],
  [{ action: { allowed_patterns: [''] } }, /^never-matches: has a blank in allowed_patterns/],
  [{ action: { requirement_map: [buildMapping('capability:balanced', ' ')] } }, /^never-servable: maps .* to a blank/],
  [{ guardrail: true, action: { allowed_patterns: ['Haiku'] } }, /^never-matches: .* alias Haiku .* claude-haiku-5-5$/],
  [{ guardrail: true }, /^inert-field: is a guardrail with no/],
])('%j gets one warning', (policy, expected) => {
  expect(getWarningMessages(policy)).toEqual([expect.stringMatching(expected)])
})

test('a provider that the gateway does not serve gets a warning', () => {
  const accounts = [ACCOUNTS[0], { ...ACCOUNTS[1], configured: false }]

  expect(getWarningMessages({ action: { requirement_map } }, accounts)).toEqual([
    expect.stringMatching(/is not configured/),
  ])
})

test.each([
  { action: { provider_lock: 'zai-harness', requirement_map } },
  { action: { provider_lock: 'anthropic' } },
  { action: { allowed_patterns: ['haiku', 'claude-haiku-*'] } },
  { match: { roles: ['planner'], principal_ids: ['Planner'] } },
  { enabled: false, action: { provider_lock: 'anthropic', requirement_map } },
])('%j gets none', (policy) => expect(getWarningMessages(policy)).toEqual([]))
