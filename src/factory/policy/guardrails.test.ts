import * as fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import {
  ACCOUNTS,
  anySet,
  anySpawn,
  buildMapping,
  buildPolicySet,
  buildSpawnContext,
} from '../../../fixtures/policies.ts'
import { isModelAllowed } from '../../protocol/glob.ts'
import { getProviderForModel } from '../../protocol/model.ts'
import { formatPolicy, parsePolicyFile } from './file.ts'
import { findDirectViolation } from './guardrails.ts'
import { addHostPolicies } from './policy-set.ts'
import { resolveRoute } from './resolve.ts'
import { validatePolicies } from './validate.ts'

const toView = (set) => ({ state: 'ok', set })
const resolveWithHost = (context, ownSet, hostSet = buildPolicySet([])) =>
  resolveRoute(context, addHostPolicies(toView(ownSet), toView(hostSet)))
const buildFileAccount = (account_id, rank, fields = {}) => ({
  account_id,
  provider_binding: 'anthropic',
  configured: true,
  rank,
  repo_ids: [],
  models: ['claude-*'],
  apis: ['anthropic-messages'],
  ...fields,
})

describe('file accounts', () => {
  const accounts = [
    buildFileAccount('reseller', 2, { provider_binding: 'reseller' }),
    buildFileAccount('zulu', 0),
    buildFileAccount('theirs', 1, { repo_ids: ['other/*'] }),
    buildFileAccount('openai', 3, { provider_binding: 'openai', models: ['*'], apis: ['openai-chat'] }),
    buildFileAccount('haiku-only', 4, { models: ['claude-haiku-*'] }),
    ...ACCOUNTS,
  ]
  const explainRequirement = (requirement, action = {}, context = {}) =>
    resolveWithHost(
      buildSpawnContext(requirement, { accounts, apis: ['anthropic-messages'], ...context }),
      buildPolicySet([{ id: 'p', action }]),
    ).decision.explanation

  test('are ordered by rank before the legacy accounts, and each exclusion has its reason', () => {
    const { eligible_account_ids, rejected_accounts } = explainRequirement('concrete_model:claude-sonnet-4-6')

    expect(eligible_account_ids).toEqual(['zulu', 'reseller', 'legacy-anthropic'])
    expect(rejected_accounts.map(({ reason }) => reason)).toEqual([
      'repo-not-allowed',
      'api-not-served',
      'model-not-served',
      'anthropic-lane-required',
    ])
  })

  test('a pool overrides the rank, a family needs the provider anthropic, and an alias is expanded', () => {
    expect(
      explainRequirement('concrete_model:haiku', { account_pool: ['haiku-only', 'Zulu'] }).eligible_account_ids,
    ).toEqual(['haiku-only', 'zulu'])
    expect(explainRequirement('literal_family:claude-opus').eligible_account_ids).toEqual(['zulu', 'legacy-anthropic'])
  })

  test('repo_ids needs a canonical repository', () => {
    const context = { accounts: [buildFileAccount('any', 0, { repo_ids: ['*'] })], repo: 'acme-project-x' }

    expect(explainRequirement('concrete_model:haiku', {}, context).eligible_account_ids).toEqual([])
  })
})

test.each([
  [
    { guardrail: true, action: { requirement_map: [buildMapping('capability:balanced', 'glm-5.3')] } },
    'guardrail-selects-route',
  ],
  [
    {
      action: {
        requirement_map: [
          { ...buildMapping('literal_family:claude-opus', 'claude-opus-4-8'), fallback_models: ['glm-5.3'] },
        ],
      },
    },
    'literal-family-mapped-to-foreign-model',
  ],
  [
    {
      action: {
        allowed_patterns: ['glm-*'],
        requirement_map: [{ ...buildMapping('capability:balanced', 'glm-5.3'), fallback_models: ['kimi-k2'] }],
      },
    },
    'mapped-model-not-in-allowed-patterns',
  ],
  [{ action: { allowed_patterns: ['glm-*'], additional_models: ['haiku'] } }, 'mapped-model-not-in-allowed-patterns'],
])('%j is invalid', (policy, code) => {
  expect(validatePolicies(buildPolicySet([{ id: 'p', ...policy }]).policies).map((issue) => issue.code)).toEqual([code])
})

test('guardrails never conflict, and policies that differ only in a new field do', () => {
  const listCodes = (...policies) =>
    validatePolicies(buildPolicySet([{ id: 'a' }, ...policies]).policies).map(({ code }) => code)

  expect(listCodes({ id: 'b', guardrail: true, action: { provider_lock: 'anthropic' } })).toEqual([])
  expect(listCodes({ id: 'b', action: { additional_models: [] } })).toEqual([])
  expect(listCodes({ id: 'b', action: { additional_models: ['haiku'] } })).toEqual(['equal-precedence-conflict'])
})

test.each([
  { guardrail: true, action: { provider_lock: 'openai' } },
  {
    guardrail: false,
    action: {
      additional_models: [],
      requirement_map: [{ ...buildMapping('capability:balanced', 'a'), fallback_models: ['b'] }],
    },
  },
])('%j is printed and parsed back unchanged', (fields) => {
  const [policy] = buildPolicySet([{ id: 'p', ...fields }]).policies

  expect(parsePolicyFile('p.yaml', formatPolicy(policy))[0].policy).toStrictEqual(policy)
})

test('an empty provider_lock is an error with its line, and an explicit null is valid', () => {
  expect(() => parsePolicyFile('p.yaml', 'id: p\naction:\n  provider_lock:\n')).toThrow(
    /^p\.yaml:3: action\.provider_lock has no value/,
  )
  expect(parsePolicyFile('p.yaml', 'id: p\naction:\n  provider_lock: null\n')[0].policy.action.provider_lock).toBeNull()
})

test('a provider_lock is read without regard to case, as it was when it had two values', () => {
  expect(parsePolicyFile('p.yaml', 'id: p\naction: {provider_lock: " Anthropic"}')[0].policy.action.provider_lock).toBe(
    'anthropic',
  )
})

test('a direct spawn whose model is unknown fails allowed_patterns', () => {
  const { policies } = buildPolicySet([{ id: 'g', guardrail: true, action: { allowed_patterns: ['claude-*'] } }])

  expect(findDirectViolation(policies, { provider: 'anthropic', model: null }, ACCOUNTS)?.id).toBe('g')
})

describe('for any policies and spawn', () => {
  const PROPERTY_OPTIONS = { seed: 17, numRuns: 200 }
  const anyLimits = fc.record({
    provider_lock: fc.constantFrom(null, 'anthropic', 'zai-harness'),
    account_pool: fc.subarray(['legacy-anthropic', 'legacy-zai-harness']),
    allowed_patterns: fc.subarray(['claude-*', 'glm-*', '*opus*']),
  })

  test('a guardrail never wins or widens a route, and every model that it leaves satisfies it', async () => {
    const counts = { selected: 0, violated: 0 }
    const addExtraModels = ({ action, ...policy }) => ({
      ...policy,
      action: {
        ...action,
        additional_models: ['glm-5.3', 'claude-opus-4-8'].filter((model) =>
          isModelAllowed(action.allowed_patterns, model),
        ),
        requirement_map: action.requirement_map.map((map) => ({ ...map, fallback_models: ['claude-opus-4-8'] })),
      },
    })
    const property = fc.property(anySet, anySpawn, anyLimits, (set, spawn, action) => {
      const ownSet = buildPolicySet(set.policies.map(addExtraModels))
      const unguarded = resolveWithHost(spawn, ownSet).decision
      const { decision, grant } = resolveWithHost(
        spawn,
        ownSet,
        buildPolicySet([{ id: 'g', guardrail: true, system_safety: true, action }]),
      )
      expect(decision.policy_id).toBe(unguarded.policy_id)
      if (decision.guardrail_id) counts.violated++
      if (decision.outcome !== 'selected') return
      counts.selected++
      expect(unguarded.outcome).toBe('selected')
      for (const model of [
        decision.effective_model ?? 'claude-opus-5-6',
        ...(grant.fallback_models ?? []),
        ...(grant.additional_models ?? []),
      ]) {
        expect(isModelAllowed(action.allowed_patterns, model)).toBe(true)
        expect(getProviderForModel(model)).toBe(action.provider_lock ?? getProviderForModel(model))
      }
      for (const accountId of grant.account_pool) expect(isModelAllowed(action.account_pool, accountId)).toBe(true)
    })
    await fc.assert(property, PROPERTY_OPTIONS)
    expect(Math.min(counts.selected, counts.violated)).toBeGreaterThan(10)
  })

  test('policies give the same route from the host workspace as from the repository', async () => {
    const getRoute = ({ decision: { outcome, reason, policy_id, account_id, effective_model } }) => [
      outcome,
      reason,
      policy_id,
      account_id,
      effective_model,
    ]
    const property = fc.property(anySet, anySpawn, (set, spawn) => {
      expect(getRoute(resolveWithHost(spawn, buildPolicySet([]), set))).toEqual(getRoute(resolveWithHost(spawn, set)))
    })
    await fc.assert(property, PROPERTY_OPTIONS)
  })
})
