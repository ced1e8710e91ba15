import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { ACCOUNTS, anySet, anySpawn, buildMapping, buildPolicySet, REPO } from '../../../fixtures/policies.ts'
import { getRequirementKey } from '../../protocol/model.ts'
import { normalizeName } from '../../protocol/text.ts'
import { explain } from './resolve.ts'
import { diffRoutes } from './route-diff.ts'
import { getCellState } from './route-summary.ts'

const SCOPE = { repo: REPO, repoClass: 'client', accounts: ACCOUNTS }
const SAMPLES = { principal: 'triage', models: ['glm-5.3', 'claude-sonnet-4-6'] }

test('a spawn is listed if and only if adding or removing a policy changes its route', async () => {
  let changedCount = 0
  const property = fc.property(anySet, anySpawn, fc.boolean(), ({ policies }, spawn, isAdded) => {
    fc.pre(policies.length > 0 && spawn.repo.canonical !== null)
    const sets = [buildPolicySet(policies.slice(0, 3)), buildPolicySet(policies.slice(1, 3))]
    const [before, after] = isAdded ? sets.toReversed() : sets
    const [previous, current] = [before, after]
      .map((set) => explain(spawn, set))
      .map((decision) => `${getCellState(decision)} ${decision.account_id} ${decision.effective_model}`)

    const { moves } = diffRoutes(SCOPE, { before, after, touched: [policies[0]] }, SAMPLES)

    const isListed = moves.some(
      ({ principal, request_face, requirement }) =>
        principal === normalizeName(spawn.principal_id) &&
        request_face === spawn.request_face &&
        getRequirementKey(requirement) === getRequirementKey(spawn.model_requirement),
    )
    expect(isListed).toBe(normalizeName(previous) !== normalizeName(current))
    changedCount += Number(isListed)
  })
  await fc.assert(property, { seed: 140, numRuns: 200 })
  expect(changedCount).toBeGreaterThan(10)
})

test('a principal and a model that only the policy names are evaluated', () => {
  const requirement_map = [buildMapping('concrete_model:old', 'glm-5.3')]
  const after = buildPolicySet([{ id: 'a', match: { principal_ids: ['Nightly'] }, action: { requirement_map } }])

  const { moves } = diffRoutes(SCOPE, { before: buildPolicySet([]), after, touched: after.policies }, SAMPLES)

  expect(moves.at(-1)).toMatchObject({ principal: 'nightly', requirement: { value: 'old' }, after: { policy_id: 'a' } })
})
