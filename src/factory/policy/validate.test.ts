import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { anySet, buildMapping, buildPolicySet, toRequirement } from '../../../fixtures/policies.ts'
import { getRequirementKey } from '../../protocol/model.ts'
import { normalizeName } from '../../protocol/text.ts'
import { areActionsEqual } from './action-equality.ts'
import { hashPolicies } from './hash.ts'
import { getPrecedenceLevel } from './rank.ts'
import { MAX_ISSUES, validatePolicies } from './validate.ts'

const getIssueCodes = (inputs) => validatePolicies(buildPolicySet(inputs).policies).map(({ code }) => code)
const LOCKED = { provider_lock: 'anthropic' }

test.each([
  [{ principal_ids: ['Triage '] }, { principal_ids: ['triage'] }],
  [
    { model_requirements: [toRequirement('concrete_model:GLM-5.3')] },
    { model_requirements: [toRequirement('concrete_model:glm-5.3')] },
  ],
])('overlap compares values as matching does: %j and %j', (one, other) => {
  expect(
    getIssueCodes([
      { id: 'a', match: one },
      { id: 'b', match: other, action: LOCKED },
    ]),
  ).toEqual(['equal-precedence-conflict'])
})

test('two spellings of one requirement are a duplicate mapping', () => {
  const requirement_map = [
    buildMapping('capability:balanced', 'glm-5.3'),
    buildMapping('capability:Balanced', 'glm-5.2'),
  ]

  expect(getIssueCodes([{ id: 'a', action: { requirement_map } }])).toEqual(['duplicate-requirement-mapping'])
})

test('conflicts are exactly those that comparing each pair finds', async () => {
  const hasOverlap = (left, right) => !left.length || !right.length || left.some((value) => right.includes(value))
  const getMatchDimensions = ({ match }) =>
    Object.values({
      ...match,
      principal_ids: match.principal_ids.map(normalizeName),
      model_requirements: match.model_requirements.map(getRequirementKey),
    })
  const hasConflict = (a, b) =>
    a.enabled &&
    b.enabled &&
    getPrecedenceLevel(a) === getPrecedenceLevel(b) &&
    a.priority === b.priority &&
    !areActionsEqual(a.action, b.action) &&
    getMatchDimensions(a).every((values, index) => hasOverlap(values, getMatchDimensions(b)[index]))

  const property = fc.property(anySet, ({ policies }) => {
    const pairs = policies.flatMap((a, index) =>
      policies.slice(index + 1).flatMap((b) => (hasConflict(a, b) ? [[a.id, b.id]] : [])),
    )
    const issues = validatePolicies(policies).filter(({ code }) => code === 'equal-precedence-conflict')
    expect(issues.map(({ policy_id, detail }) => [policy_id, detail])).toEqual(pairs)
  })
  await fc.assert(property, { seed: 140, numRuns: 200 })
})

test('5,000 policies that all conflict give a bounded list', () => {
  const inputs = Array.from({ length: 5000 }, (_, index) => ({
    id: `p${index}`,
    action: { account_pool: [`a${index}`] },
  }))

  expect(getIssueCodes(inputs)).toHaveLength(MAX_ISSUES)
})

test('one conflict is found between the first and the last of 5,000 policies', () => {
  const inputs = Array.from({ length: 5000 }, (_, index) => ({
    id: `p${index}`,
    match: { principal_ids: [`bot-${index % 4999}`] },
    action: { account_pool: [`a${index}`] },
  }))

  expect(validatePolicies(buildPolicySet(inputs).policies)).toEqual([
    { code: 'equal-precedence-conflict', policy_id: 'p0', detail: 'p4999' },
  ])
})

test('each lone surrogate has a distinct hash', () => {
  const hashPrincipalPolicy = (principal) =>
    hashPolicies(buildPolicySet([{ id: 'a', match: { principal_ids: [principal] } }]).policies)

  expect(new Set(['\ud83d', '\ud83e', '\ufffd', '?'].map(hashPrincipalPolicy)).size).toBe(4)
})
