// Runs one `MeasureJob`, given as JSON in argv, in a copy of the project, and sends its result.

import { readFileSync } from 'node:fs'
import { getTestOptions } from '../../scenarios/shards/_options.ts'
import { getCountsByOffset, getCpuSeconds, startCoverage } from './coverage.ts'

export interface SourceRange {
  file: string
  startOffset: number
  endOffset: number
}

export type MeasureJob =
  /** Returns, for each range, the scenarios that run it, those with the most executions per CPU-second first. */
  | { kind: 'select'; ranges: SourceRange[] }
  /** Sweeps each scenario as `npm test` does. Returns the first failure, or null. */
  | { kind: 'scenarios'; names: string[] }
  /** Runs seeds 1, 2 and so on until the process has used `cpuSeconds`. Returns a `SwarmResult`. */
  | { kind: 'swarm'; cpuSeconds: number }

export interface SwarmResult {
  seedCount: number
  cpuSeconds: number
  failure: string | null
  /** True if `npm test` also runs the failing seed. */
  isInTestSuite: boolean
}

const job: MeasureJob = JSON.parse(process.argv[2] as string)
const takeCoverage = job.kind === 'select' ? await startCoverage() : null
const { listBuiltInScenarios, loadScenario } = await import('../catalog.ts')
const { DEFAULT_SEED_COUNT, runBatch } = await import('../explore/sweep.ts')
const { runSeed } = await import('../explore/plan.ts')

async function findFailure(name: string): Promise<string | null> {
  const scenario = await loadScenario(name)
  const { seeds: seedCount = scenario.seeds ?? DEFAULT_SEED_COUNT, enumerate = true } = getTestOptions(name)
  const { failedRun } = await runBatch(scenario, { firstSeed: 1, seedCount, shouldEnumerate: enumerate })
  return failedRun && `${name}, seed ${failedRun.id.seed}: ${failedRun.run.violation?.name}`
}

async function selectScenarios(ranges: SourceRange[]): Promise<string[][]> {
  const takeCounts = async () => {
    const coverage = await takeCoverage?.()
    return ranges.map(({ file, startOffset, endOffset }) => {
      const counts = getCountsByOffset(coverage?.get(file) ?? [], readFileSync(file, 'utf8').length)
      return Math.max(0, ...counts.subarray(startOffset, endOffset))
    })
  }
  const names = [...listBuiltInScenarios().keys()]
  await Promise.all(names.map(loadScenario))
  // The first run on PostgreSQL migrates the schema for all later ones, so that counts as loading.
  const { runScenario } = await import('../run.ts')
  await runScenario({ guarantee: '', stores: ['postgres'], run: async () => {} }, () => 0)
  const loadCounts = await takeCounts()

  const measurements: Array<{ name: string; counts: number[]; cpuSeconds: number }> = []
  for (const name of names) {
    const startSeconds = getCpuSeconds()
    const failure = await findFailure(name)
    if (failure) throw new Error(`a scenario fails without any mutant: ${failure}`)
    measurements.push({ name, cpuSeconds: getCpuSeconds() - startSeconds, counts: await takeCounts() })
  }
  // Code that runs while loading, such as a constant, can affect any scenario.
  return ranges.map((_, index) =>
    measurements
      .map(({ name, counts, cpuSeconds }) => ({
        name,
        rate: ((counts[index] ?? 0) + (loadCounts[index] ?? 0)) / cpuSeconds,
      }))
      .filter(({ rate }) => rate > 0)
      .toSorted((left, right) => right.rate - left.rate)
      .map(({ name }) => name),
  )
}

async function sweepScenarios(names: string[]): Promise<string | null> {
  let failure: string | null = null
  for (const name of names) failure ??= await findFailure(name)
  return failure
}

async function sweepSwarm(maxCpuSeconds: number): Promise<SwarmResult> {
  const scenario = await loadScenario('swarm')
  let seed = 0
  let failure: string | null = null
  while (!failure && getCpuSeconds() < maxCpuSeconds) {
    const { violation } = (await runSeed(scenario, ++seed)).run
    failure = violation && `swarm, seed ${seed}: ${violation.name}`
  }
  const isInTestSuite = failure !== null && seed <= (scenario.seeds ?? DEFAULT_SEED_COUNT)
  return { seedCount: seed, cpuSeconds: getCpuSeconds(), failure, isInTestSuite }
}

const result = await (job.kind === 'select'
  ? selectScenarios(job.ranges)
  : job.kind === 'swarm'
    ? sweepSwarm(job.cpuSeconds)
    : sweepScenarios(job.names))
process.send?.({ result }, () => process.exit())
