import { expect, test } from 'vitest'
import { ACCOUNTS, buildMapping, buildPolicySet, REPO, toRequirement } from '../../../fixtures/policies.ts'
import { ROLES } from '../../protocol/worker.ts'
import { buildMatrix, diffMatrices, parseRequirement } from './matrix.ts'
import { explain } from './resolve.ts'

const SCOPE = { repo: REPO, repoClass: 'client', accounts: ACCOUNTS }
const PLANNERS = { repo_ids: [REPO], roles: ['planner'] }
const TO_GLM = {
  id: 'glm',
  match: PLANNERS,
  action: { requirement_map: [buildMapping('capability:balanced', 'glm-5.3')] },
}
const buildTestMatrix = (inputs, ...requirements) =>
  buildMatrix(SCOPE, buildPolicySet(inputs), 'ok', requirements.map(toRequirement))
const findCell = (matrix, keyPrefix) => matrix.cells.find(({ key }) => key.startsWith(keyPrefix))

test('matrix-covers-all-axes: role, then invocation mode, then requirement', () => {
  const requirements = ['literal_family:claude-opus', 'concrete_model:a:b']

  const keys = buildTestMatrix([], ...requirements).cells.map(({ key }) => key)

  expect(keys).toEqual(
    ROLES.flatMap((role) =>
      ['agentic', 'one-shot'].flatMap((invocationMode) => requirements.map((r) => `${role}|${invocationMode}|${r}`)),
    ),
  )
})

test('matrix-defaults-to-balanced', () => {
  expect(buildTestMatrix([]).cells.map(({ requirement }) => requirement)).toEqual(
    Array(14).fill(toRequirement('capability:balanced')),
  )
})

test('a requirement that is given twice has one column', () => {
  expect(buildTestMatrix([], 'capability:balanced', 'capability:Balanced').cells).toHaveLength(14)
})

test('cell-keeps-its-explanation: it equals the resolver explanation', () => {
  const { explanation } = findCell(buildTestMatrix([TO_GLM]), 'planner|agentic')

  expect(explanation.considered).toMatchObject([{ policy_id: 'glm', reason: 'matched' }])
  expect(explanation).toEqual(explain(explanation.context, buildPolicySet([TO_GLM]), 'ok').explanation)
})

test('unclaimed-cell-is-unmanaged: it has no legacy route', () => {
  const cell = findCell(buildTestMatrix([TO_GLM]), 'reviewer|agentic')

  expect(cell).toMatchObject({ state: 'unmanaged', account_id: null, effective_model: null })
  expect(cell.explanation.context.legacy_route).toBeNull()
})

test('bare-lock-shows-held, and names the guard', () => {
  const lock = { id: 'lock', match: PLANNERS, action: { provider_lock: 'zai-harness' } }

  const { cells } = buildTestMatrix([lock], 'capability:balanced', 'literal_family:claude-opus')

  expect(cells.filter(({ key }) => key.startsWith('planner|agentic'))).toMatchObject([
    { state: 'held', reason: 'capability-unmapped' },
    { state: 'held', reason: 'literal-family-unsatisfiable' },
  ])
})

test('a conflict is rejected, and a corrupt snapshot makes every cell unavailable', () => {
  expect(findCell(buildTestMatrix([TO_GLM, { id: 'rival', match: PLANNERS }]), 'planner').state).toBe('rejected')
  expect(buildMatrix(SCOPE, buildPolicySet([]), 'corrupt').cells.map(({ state }) => state)).toEqual(
    Array(14).fill('unavailable'),
  )
})

test('a diff lists every cell by key, and what changed in it', () => {
  const newer = { ...TO_GLM, id: 'new', action: { requirement_map: [buildMapping('capability:balanced', 'glm-5.2')] } }

  const diff = diffMatrices(buildTestMatrix([TO_GLM]), buildTestMatrix([newer]))

  expect(diff.map(({ key }) => key)).toEqual(
    buildTestMatrix([])
      .cells.map(({ key }) => key)
      .sort(),
  )
  expect(diff.filter(({ changed }) => changed)).toMatchObject([
    { key: 'planner|agentic|capability:balanced', changed_fields: ['effective_model'] },
    { key: 'planner|one-shot|capability:balanced', changed_fields: ['effective_model'] },
  ])
})

test.each(['opus', 'capability:', 'capability:fast', 'family:claude-opus', `concrete_model:${'x'.repeat(65)}`])(
  '%s is not a requirement',
  (text) => expect(parseRequirement(text)).toBeNull(),
)
