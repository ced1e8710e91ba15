import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import {
  inheritedEnvArbitrary,
  policySetArbitrary,
  settingsOverridesArbitrary,
} from '../../../scenarios/canary/_arbitraries.ts'
import { routingPolicySchema } from '../policy/schema.ts'
import { settingsSchema } from '../settings/settings.ts'
import { planSpawn } from '../spawn/plan.ts'
import { createPolicySet } from '../workspace/snapshot.ts'
import { computeBlastRadius } from './blast-radius.ts'

const REPO = 'acme/project-x'

function buildInput(policyInputs, changes = {}, env = {}) {
  const settings = settingsSchema.parse({ repos: { [REPO]: {} }, gateway_fleet_ratchet_enabled: true, ...changes })
  const set = createPolicySet(
    1,
    policyInputs.map((policy) => routingPolicySchema.parse(policy)),
  )
  return { settings, repo: settings.repos[REPO], snapshot: { state: 'ok', set }, env }
}

const buildMappingPolicy = (id, match, value, effective_model = 'glm-5.3') => ({
  id,
  match,
  action: { requirement_map: [{ requirement: { kind: 'concrete_model', value }, effective_model }] },
})

test('blast-radius-lists-moves: any spawn whose model arming would change has a matching row', async () => {
  const spawn = fc.record({
    principal: fc.constantFrom('implementer', 'reviewer', 'planner', 'triage', 'nightly', 'stranger'),
    face: fc.constantFrom('agentic', 'one-shot'),
    asks: fc.constantFrom('', 'opus', 'best', 'sonnet', 'haiku', 'fable', 'claude-sonnet-4-6', 'glm-4.7'),
  })
  const counts = { listed: 0, moved: 0 }
  const checkProperty = (policyInputs, changes, env, spawns) => {
    const input = buildInput(policyInputs, changes, env)
    const { rows } = computeBlastRadius(input)
    const host = { ...input, settings: { ...input.settings, gateway_enforcement_canary_repo: REPO }, canonical: REPO }
    for (const { principal, face: invocationMode, asks } of spawns) {
      const { result, enforced } = planSpawn(
        { argv: ['claude', '--model', asks], principal, invocationMode },
        host,
        input.snapshot,
      )
      const findRow = (principalId) =>
        rows.find(
          (row) => row.principal === principalId && row.face === invocationMode && row.asks.toLowerCase() === asks,
        )
      // A principal that no policy or setting names is routed like the default principal.
      const row = findRow(principal) ?? findRow('agent')
      if (!row) {
        expect(result.modelChanged && !input.repo.repo_model).toBeFalsy()
        continue
      }
      counts.listed += 1
      if (result.modelChanged) counts.moved += 1
      expect(row.only_with_provider_flag).toBe(!enforced)
      if (enforced)
        expect(row.reason ?? [row.effect, row.after.model.toLowerCase()]).toEqual(
          result.refusal?.reason ?? [result.modelChanged ? 'move' : 'pin', result.model],
        )
    }
  }
  await fc.assert(
    fc.property(
      policySetArbitrary,
      settingsOverridesArbitrary,
      inheritedEnvArbitrary,
      fc.array(spawn, { minLength: 30 }),
      checkProperty,
    ),
    {
      seed: 5,
      numRuns: 25,
    },
  )
  expect(counts.moved).toBeGreaterThan(10)
})

test('blast-radius-is-pure: it takes no port, changes no input, and depends on the configured accounts', () => {
  const policyInputs = [buildMappingPolicy('rule', {}, 'haiku')]
  const input = buildInput(policyInputs)
  const before = JSON.stringify(input)
  const findHaikuRow = (radius) => radius.rows.find(({ asks }) => asks === 'haiku')
  expect(computeBlastRadius(input)).toEqual(computeBlastRadius(input))
  expect(JSON.stringify(input)).toBe(before)
  expect(findHaikuRow(computeBlastRadius(input))).toMatchObject({
    effect: 'move',
    after: { account_id: 'legacy-zai-harness' },
  })
  expect(findHaikuRow(computeBlastRadius(buildInput(policyInputs, { gateway_accounts: ['anthropic'] })))).toMatchObject(
    { effect: 'refuse' },
  )
})

test('with no policy everything is pinned, and with no gateway traffic reaches_gateway is false', () => {
  expect(computeBlastRadius(buildInput([]))).toMatchObject({
    counts: { move: 0, refuse: 0 },
    reaches_gateway: true,
    exhaustive: true,
  })
  expect(computeBlastRadius(buildInput([], { gateway_fleet_ratchet_enabled: false })).reaches_gateway).toBe(false)
})

test("a set too large for the full cross product still lists each policy's route change", () => {
  const policyInputs = Array.from({ length: 60 }, (_, index) =>
    buildMappingPolicy(`rule-${index}`, { principal_ids: [`loop-${index}`] }, `claude-${index}`),
  )
  const { rows, exhaustive } = computeBlastRadius(buildInput(policyInputs))
  expect(exhaustive).toBe(false)
  expect(new Set(rows.filter(({ effect }) => effect === 'move').map((row) => row.policy_id)).size).toBe(60)
})
