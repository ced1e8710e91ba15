import { describe, expect, test } from 'vitest'
import { MAX_POLICIES, routingPolicySchema } from '../policy/schema.ts'
import { buildJournalIntent } from './journal.ts'
import { isEditable, planEdit } from './plan.ts'

const REPO = 'acme/project-x'
const buildPolicy = (id, fields = {}) => routingPolicySchema.parse({ id, match: { repo_ids: [REPO] }, ...fields })
const globalPolicy = buildPolicy('global', { match: {} })
const planMutation = (current, request, target?) =>
  planEdit(REPO, current, { expected_revision: 0, ...request }, target)

test.each([
  [true, { match: { repo_ids: [REPO], roles: ['planner'] } }],
  [false, { match: {} }],
  [false, { match: { repo_ids: ['acme/other'] } }],
  [false, { match: { repo_ids: [REPO, 'acme/other'] } }],
  [false, { match: { repo_ids: [REPO], repo_classes: ['client'] } }],
  [false, { system_safety: true }],
])('editable-means-exactly-mine: %s for %j', (editable, fields) => {
  expect(isEditable(buildPolicy('a', fields), REPO)).toBe(editable)
})

test.each([
  ['malformed-mutation', { kind: 'create' }],
  ['malformed-mutation', { kind: 'rollback' }],
  ['malformed-mutation', { kind: 'update', policy: buildPolicy('a'), policy_id: 'b' }],
  ['malformed-mutation', { kind: 'apply', policies: [] }],
  ['malformed-mutation', { kind: 'apply', policies: [buildPolicy('b'), buildPolicy('b')] }],
  ['out-of-scope', { kind: 'apply', policies: [buildPolicy('b'), buildPolicy('global')] }],
  ['out-of-scope', { kind: 'apply', policies: [buildPolicy('b'), buildPolicy('c', { match: {} })] }],
  ['credential-shaped-value', { kind: 'apply', policies: [buildPolicy('b'), buildPolicy(`hfop_${'x'.repeat(20)}`)] }],
  [
    'credential-shaped-value',
    { kind: 'update', policy: buildPolicy('a', { action: { account_pool: ['[REDACTED:x]'] } }) },
  ],
])('%s for %j', (code, request) => {
  expect(planMutation([buildPolicy('a'), globalPolicy], request).code).toBe(code)
})

test('apply replaces and adds in one step, and leaves the rest', () => {
  const incoming = [buildPolicy('a', { priority: 2 }), buildPolicy('b')]
  expect(planMutation([buildPolicy('a'), globalPolicy], { kind: 'apply', policies: incoming })).toEqual([
    globalPolicy,
    ...incoming,
  ])
})

describe('limits', () => {
  const maxPolicies = Array.from({ length: MAX_POLICIES }, (_, index) => buildPolicy(`p${index}`))

  test('the 5,000th policy is accepted and the next is rejected', () => {
    expect(planMutation(maxPolicies.slice(1), { kind: 'create', policy: buildPolicy('last') })).toHaveLength(5000)
    expect(planMutation(maxPolicies, { kind: 'create', policy: buildPolicy('last') }).code).toBe('too-many-policies')
  })

  test('a set is bounded in bytes too', () => {
    const action = { allowed_patterns: ['x'.repeat(250_000)] }
    const largePolicies = Array.from({ length: 67 }, (_, index) => buildPolicy(`p${index}`, { action }))
    expect(
      planMutation(largePolicies.slice(1), { kind: 'create', policy: buildPolicy('last', { action }) }),
    ).toHaveLength(67)
    expect(planMutation(largePolicies, { kind: 'create', policy: buildPolicy('last', { action }) }).code).toBe(
      'too-many-policies',
    )
  })

  test('a set that is over a limit still allows disable and rollback', () => {
    const overLimitPolicies = [...maxPolicies, buildPolicy('extra')]
    expect(planMutation(overLimitPolicies, { kind: 'disable', policy_id: 'extra' }).at(-1).enabled).toBe(false)
    expect(planMutation(overLimitPolicies, { kind: 'rollback', target_revision: 0 }, [])).toEqual([])
  })
})

test('mutation-id-is-derived: from repository, actor, prior revision, next hash and time, and nothing else', () => {
  // The inputs and the expected id come from HydraFlow's journal in the mid-transaction data root fixture.
  const inputs = {
    repo: REPO,
    actor: 'alice',
    recorded_at: '2026-08-23T12:07:00+00:00',
    revision: 1,
    content_hash: 'sha256:1a6d26893d44d91873bae24e554f16d1e5a79f45edf4228a26dd7c49b36a771e',
  }
  const getMutationId = ({ revision, content_hash, ...metadata }) =>
    buildJournalIntent(metadata, { revision }, { content_hash, policies: [] }, {}, 0).mutation_id
  expect(getMutationId(inputs)).toBe('mut_ca1aac1d39da71ea75390b00e81d1f2a')
  expect(getMutationId({ ...inputs, kind: 'rollback', target_revision: 3 })).toBe(getMutationId(inputs))
  for (const name of Object.keys(inputs))
    expect(getMutationId({ ...inputs, [name]: 2 })).not.toBe(getMutationId(inputs))
})
