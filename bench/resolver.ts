// Measures route resolution and policy validation by policy count.
import assert from 'node:assert/strict'
import { buildMapping, buildPolicySet, buildSpawnContext, REPO, toRequirement } from '../fixtures/policies.ts'
import type { PolicyInput } from '../src/factory/policy/schema.ts'
import { explain, hashPolicies, validatePolicies } from '../src/index.ts'
import { ROLES } from '../src/protocol/worker.ts'
import { computeMedian } from './commands.ts'
import { printHeading, printRow } from './table.ts'

const SIZES = [10, 1000, 5000]
const WARM_UP_ROUNDS = 3
const ROUNDS = 11

const buildPolicy = (index: number, match: PolicyInput['match'], priority = 0): PolicyInput => ({
  id: `rule-${(index * 7919) % 10_007}`,
  priority,
  match: { repo_ids: [REPO], ...match },
  action: {
    provider_lock: 'zai-harness',
    requirement_map: [buildMapping('capability:balanced', `glm-5.${index % 9}`)],
  },
})

const POLICY_BUILDERS = {
  'roles and priorities': (index) => buildPolicy(index, { roles: ROLES.slice(index % 7, (index % 7) + 1) }, index + 1),
  'a principal each, none matching': (index) => buildPolicy(index, { principal_ids: [`Bot-${index}`] }),
  'a model each, none matching': (index) =>
    buildPolicy(index, { model_requirements: [toRequirement(`concrete_model:model-${index}`)] }),
  'a mix of those': (index): PolicyInput => (Object.values(POLICY_BUILDERS)[index % 3] ?? assert.fail())(index),
  'five principals each, none matching': (index) =>
    buildPolicy(index, { principal_ids: ROLES.slice(2).map((role) => `team-${index}-${role}`) }),
  'all matching and tied': (index) => ({ ...buildPolicy(0, {}), id: `rule-${index}` }),
} satisfies Record<string, (index: number) => PolicyInput>

const buildInputs = (buildInput: (index: number) => PolicyInput, size: number) =>
  Array.from({ length: size }, (_, index) => buildInput(index))

type Job = [calls: number, work: (callIndex: number) => unknown]

/** Returns each job's median CPU time per call. Jobs are interleaved, so that system load affects them equally. */
function measureCpuMicros(jobs: Job[]): number[] {
  const measureJob = ([callCount, runCall]: Job) => {
    const startUsage = process.cpuUsage()
    for (let callIndex = 0; callIndex < callCount; callIndex++) runCall(callIndex)
    const { user, system } = process.cpuUsage(startUsage)
    return (user + system) / callCount
  }
  const rounds = Array.from({ length: WARM_UP_ROUNDS + ROUNDS }, () => jobs.map(measureJob)).slice(WARM_UP_ROUNDS)
  return jobs.map((_, index) => computeMedian(rounds.map((round) => round[index] ?? Number.NaN)))
}

function benchmarkResolution(): void {
  const spawns = ROLES.map((principal) => buildSpawnContext('capability:balanced', { principal }))
  printHeading('`explain`, CPU µs', ...SIZES.map((size) => `${size} policies`), '1000 over 10')
  for (const [name, buildInput] of Object.entries(POLICY_BUILDERS)) {
    const jobs = SIZES.map((size): Job => {
      // Round-trip through JSON, to get the object layout of a policy set that was read from disk.
      const set = buildPolicySet(JSON.parse(JSON.stringify(buildInputs(buildInput, size))))
      return [size > 1000 ? 70 : 700, (callIndex) => explain(spawns[callIndex % 7] ?? assert.fail(), set, 'ok')]
    })
    const costs = measureCpuMicros(jobs)
    printRow(name, ...costs.map((cost) => cost.toFixed(1)), `${((costs[1] ?? 0) / (costs[0] ?? 0)).toFixed(1)}x`)
  }
}

function benchmarkValidation(): void {
  const buildMixedPolicy = POLICY_BUILDERS['a mix of those']
  const buildConflictingPolicy = (index: number) => buildPolicy(index, {})
  printHeading('CPU ms', ...SIZES.map((size) => `${size} policies`))
  for (const [name, buildInput, runCall] of [
    ['`validatePolicies`, a valid set', buildMixedPolicy, validatePolicies],
    ['`validatePolicies`, nearly every pair in conflict', buildConflictingPolicy, validatePolicies],
    ['`hashPolicies`', buildMixedPolicy, hashPolicies],
  ] as const) {
    const sets = SIZES.map((size) => buildPolicySet(buildInputs(buildInput, size)).policies)
    const costs = measureCpuMicros(sets.map((set) => [set.length > 10 ? 1 : 100, () => runCall(set)]))
    printRow(name, ...costs.map((cost) => (cost / 1000).toFixed(2)))
  }
}

benchmarkResolution()
benchmarkValidation()
