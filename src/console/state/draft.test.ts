import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { formatPolicyFields } from '../../factory/policy/format.ts'
import { routingPolicySchema } from '../../factory/policy/schema.ts'
import { LEGACY_PROVIDERS } from '../../protocol/model.ts'
import { INVOCATION_MODES, ROLES } from '../../protocol/worker.ts'
import { createEmptyDraft, toDraft, validateDraft } from './draft.ts'

const REPO = 'acme/widgets'
const validateNewDraft = (draft) => validateDraft({ draft, base: createEmptyDraft() }, REPO)
const textArbitrary = fc.stringMatching(/^[a-zA-Z*,[\]]{1,8}$/)
const requirementArbitrary = fc.oneof(
  fc.constant({ kind: 'capability', value: 'Balanced' }),
  fc.record({ kind: fc.constant('concrete_model'), value: textArbitrary }),
)
const policyArbitrary = fc
  .record({
    id: textArbitrary,
    enabled: fc.boolean(),
    priority: fc.nat(10_000),
    match: fc.record({
      repo_ids: fc.constant([REPO]),
      roles: fc.shuffledSubarray([...ROLES]),
      principal_ids: fc.array(textArbitrary),
      model_requirements: fc.array(requirementArbitrary),
      request_faces: fc.subarray([...INVOCATION_MODES]),
    }),
    action: fc.record({
      provider_lock: fc.constantFrom(null, ...LEGACY_PROVIDERS),
      account_pool: fc.array(textArbitrary),
      allowed_patterns: fc.array(textArbitrary),
      requirement_map: fc.array(fc.record({ requirement: requirementArbitrary, effective_model: textArbitrary })),
      forbid_direct_bypass: fc.boolean(),
      on_unavailable: fc.constantFrom('hold', 'reject'),
      fallback_on: fc.subarray(['rate_limited', 'unavailable']),
    }),
  })
  .map((policy) => routingPolicySchema.parse(policy))

test('a policy round-trips through a draft', async () => {
  await fc.assert(
    fc.property(policyArbitrary, (policy) => void expect(validateNewDraft(toDraft(policy)).policy).toEqual(policy)),
    { seed: 1 },
  )
})

test('a change to any one field shows in the diff', async () => {
  await fc.assert(
    fc.property(policyArbitrary, policyArbitrary, (policy, other) => {
      for (const section of ['match', 'action'])
        for (const [field, value] of Object.entries(other[section])) {
          const changed = { ...policy, [section]: { ...policy[section], [field]: value } }
          if (JSON.stringify(changed) !== JSON.stringify(policy))
            expect(formatPolicyFields(changed)).not.toEqual(formatPolicyFields(policy))
        }
    }),
    { seed: 1 },
  )
})

test('dropping a blank value shows in the diff', () => {
  const storedPolicy = routingPolicySchema.parse({
    id: 'a',
    match: { repo_ids: [REPO] },
    action: { allowed_patterns: [''] },
  })
  expect(formatPolicyFields(validateNewDraft(toDraft(storedPolicy)).policy)).not.toEqual(
    formatPolicyFields(storedPolicy),
  )
})

test('extra whitespace and commas do not change the policy', () => {
  const input = { id: ' a ', priority: ' 07', allowed_patterns: 'glm-*, claude-* ,'.split(',') }
  const { policy } = validateNewDraft({ ...createEmptyDraft(), ...input })
  expect(policy).toMatchObject({ id: 'a', priority: 7, action: { allowed_patterns: ['glm-*', 'claude-*'] } })
})

test.each(['1e3', '-1', '1.5', '0x10', '10001'])('a priority of %s is reported as invalid', (priority) => {
  expect(validateNewDraft({ ...createEmptyDraft(), id: 'a', priority })).toEqual({
    policy: null,
    problems: { priority: 'Must be an integer from 0 to 10000.' },
  })
})
