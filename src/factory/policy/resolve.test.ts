import * as fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import {
  anySet,
  anySpawn,
  buildMapping,
  buildPolicySet,
  buildSpawnContext,
  REPO,
  toRequirement,
} from '../../../fixtures/policies.ts'
import { isModelAllowed } from '../../protocol/glob.ts'
import { getProviderForModel, satisfiesFamily } from '../../protocol/model.ts'
import { explain } from './resolve.ts'
import { validatePolicies } from './validate.ts'

const resolveWithAction = (action, requirement) =>
  explain(buildSpawnContext(requirement), buildPolicySet([{ id: 'p', action }]), 'ok')
const PROPERTY_OPTIONS = { seed: 140, numRuns: 300 }

describe('an account must belong to the provider that bills the model', () => {
  test('an Anthropic lock does not serve a GLM model', () => {
    const decision = resolveWithAction({ provider_lock: 'anthropic' }, 'concrete_model:glm-5.3')

    expect(decision).toMatchObject({ outcome: 'held', reason: 'no-eligible-account' })
    expect(decision.explanation.rejected_accounts).toEqual([
      { account_id: 'legacy-anthropic', reason: 'model-lane-mismatch' },
      { account_id: 'legacy-zai-harness', reason: 'provider-lock-mismatch' },
    ])
  })

  test('with no lock, a GLM model skips the account that sorts first', () => {
    expect(resolveWithAction({}, 'concrete_model:glm-5.3').account_id).toBe('legacy-zai-harness')
  })

  test('a refused model counts as unknown, so both accounts are still reported', () => {
    const decision = resolveWithAction({ allowed_patterns: ['claude-*'] }, 'concrete_model:glm-5.3')

    expect(decision.reason).toBe('model-not-allowed')
    expect(decision.explanation.eligible_account_ids).toEqual(['legacy-anthropic', 'legacy-zai-harness'])
  })
})

test.each([
  [[], 'matched-policy'],
  [['claude-*'], 'matched-policy'],
  [['glm-*', '*OPUS*'], 'matched-policy'],
  [['claude-sonnet-*'], 'model-not-allowed'],
  [['claude-opus-4-8'], 'model-not-allowed'],
])('an unmapped Opus under the patterns %j gives %s', (allowed_patterns, reason) => {
  expect(resolveWithAction({ allowed_patterns }, 'literal_family:claude-opus').reason).toBe(reason)
})

test('requirement values are stored as written and compared normalized', () => {
  const set = buildPolicySet([
    {
      id: 'p',
      match: { model_requirements: [toRequirement('capability: Balanced')] },
      action: { requirement_map: [buildMapping('capability:BALANCED', 'glm-5.3')] },
    },
  ])

  expect(set.policies[0].match.model_requirements[0].value).toBe(' Balanced')
  expect(explain(buildSpawnContext('capability:balanced'), set, 'ok').effective_model).toBe('glm-5.3')
})

test.each([
  { repo_ids: ['acme/*'] },
  { repo_ids: ['acme/project'] },
  { repo_ids: ['acme-project-x'] },
  { principal_ids: ['*'] },
  { principal_ids: ['plan'] },
  { principal_ids: ['planne?'] },
  { model_requirements: [toRequirement('concrete_model:glm-*')] },
  { model_requirements: [toRequirement('concrete_model:glm-5')] },
])('no-glob-matching: %j selects nothing', (match) => {
  expect(explain(buildSpawnContext('concrete_model:glm-5.3'), buildPolicySet([{ id: 'p', match }]), 'ok').reason).toBe(
    'no-legacy-route',
  )
})

test('a winning and a conflicting policy are found beyond the 200 listed in considered', () => {
  const others = Array.from({ length: 300 }, (_, index) => ({
    id: `a${index}`,
    match: { principal_ids: [`bot-${index}`] },
  }))
  const winner = { id: 'y', match: { principal_ids: ['planner'] } }
  const conflictingPolicy = { ...winner, id: 'z', action: { provider_lock: 'anthropic' } }
  const spawn = buildSpawnContext('concrete_model:glm-5.3')

  const decision = explain(spawn, buildPolicySet([...others, winner]), 'ok')

  expect(decision.policy_id).toBe('y')
  expect(decision.explanation.considered).toHaveLength(200)
  expect(
    explain(spawn, buildPolicySet([...others, winner, conflictingPolicy]), 'ok').explanation.conflicting_policy_ids,
  ).toEqual(['y', 'z'])
})

test('a conflict lists the first winner and only the winners whose action differs from it', () => {
  const set = buildPolicySet([{ id: 'a' }, { id: 'b' }, { id: 'c', action: { provider_lock: 'anthropic' } }])

  expect(explain(buildSpawnContext('concrete_model:glm-5.3'), set).explanation.conflicting_policy_ids).toEqual([
    'a',
    'c',
  ])
})

test('a corrupt snapshot holds the spawn regardless of its policies', () => {
  const decision = explain(buildSpawnContext('concrete_model:glm-5.3'), buildPolicySet([{ id: 'p' }]), 'corrupt')

  expect(decision).toMatchObject({ outcome: 'held', reason: 'snapshot-unavailable', policy_id: null })
})

test.each([
  ['push', (policies) => policies.push(...buildPolicySet([{ id: 'c', priority: 1 }]).policies), 'c'],
  ['shift', (policies) => policies.shift(), 'b'],
  ['replace', (policies) => policies.splice(0, 1, { ...policies[0], enabled: false }), 'b'],
  ['disable', ([a]) => Object.assign(a, { enabled: false }), 'b'],
  ['priority', ([, b]) => Object.assign(b, { priority: 1 }), 'b'],
  ['id', ([a]) => Object.assign(a, { id: 'z' }), 'b'],
  ['level', ([, b]) => b.match.repo_ids.push(REPO), 'b'],
])('a set that is changed in place (%s) invalidates the cached index', (_, change, winner) => {
  const set = buildPolicySet([{ id: 'a' }, { id: 'b' }])
  const spawn = buildSpawnContext('concrete_model:glm-5.3')
  expect(explain(spawn, set, 'ok').policy_id).toBe('a')

  change(set.policies)

  expect(explain(spawn, set, 'ok').policy_id).toBe(winner)
})

describe('for any set and spawn', () => {
  test('the decision is independent of policy order, and the inputs are not mutated', async () => {
    const property = fc.property(anySet, anySpawn, (set, spawn) => {
      const before = JSON.stringify([set, spawn])
      expect(explain(spawn, buildPolicySet(set.policies.toReversed()), 'ok')).toEqual(explain(spawn, set, 'ok'))
      expect(JSON.stringify([set, spawn])).toBe(before)
    })
    await fc.assert(property, PROPERTY_OPTIONS)
  })

  test('policies that push the others past the 200 considered do not change the decision', async () => {
    const disabledPolicies = buildPolicySet(
      Array.from({ length: 200 }, (_, index) => ({
        id: `idle-${index}`,
        enabled: false,
        system_safety: true,
        priority: 9,
      })),
    ).policies
    const omitConsideredPolicies = ({ explanation: { considered, ...reasons }, ...decision }) => ({
      ...decision,
      ...reasons,
    })
    const property = fc.property(anySet, anySpawn, fc.integer({ min: 180, max: 200 }), (set, spawn, count) => {
      const padded = { ...set, policies: [...set.policies.toReversed(), ...disabledPolicies.slice(0, count)] }
      expect(omitConsideredPolicies(explain(spawn, padded, 'ok'))).toEqual(
        omitConsideredPolicies(explain(spawn, set, 'ok')),
      )
    })
    await fc.assert(property, PROPERTY_OPTIONS)
  })

  test('a selected route satisfies every constraint of its policy', async () => {
    let selected = 0
    const property = fc.property(anySet, anySpawn, (set, spawn) => {
      const { outcome, policy_id, effective_model: model, provider_binding: provider } = explain(spawn, set, 'ok')
      if (outcome !== 'selected') return
      selected++
      const { enabled, action } = set.policies.find(({ id }) => id === policy_id)
      const { kind, value } = spawn.model_requirement
      expect(enabled).toBe(true)
      expect(provider).toBe(action.provider_lock ?? provider)
      expect(provider).toBe(model === null ? 'anthropic' : getProviderForModel(model))
      if (model !== null) expect(isModelAllowed(action.allowed_patterns, model)).toBe(true)
      if (model !== null && kind === 'literal_family') expect(satisfiesFamily(value, model)).toBe(true)
    })
    await fc.assert(property, PROPERTY_OPTIONS)
    expect(selected).toBeGreaterThan(20)
  })

  test('validation reports every conflict that the resolver can return', async () => {
    let conflicts = 0
    const property = fc.property(anySet, anySpawn, (set, spawn) => {
      const tied = explain(spawn, set, 'ok').explanation.conflicting_policy_ids
      if (tied.length === 0) return
      conflicts++
      const issues = validatePolicies(set.policies).filter(({ code }) => code === 'equal-precedence-conflict')
      expect(issues.some(({ policy_id, detail }) => tied.includes(policy_id) && tied.includes(detail))).toBe(true)
    })
    await fc.assert(property, { ...PROPERTY_OPTIONS, numRuns: 600 })
    expect(conflicts).toBeGreaterThan(3)
  })
})
