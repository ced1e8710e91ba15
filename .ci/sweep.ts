// Sweeps every built-in scenario with CI's seed counts, starting at `SIM_FIRST_SEED`.
import { runAndReportSweeps } from '../src/cli/sim/run.ts'
import { listBuiltInScenarios, loadScenario } from '../world/catalog.ts'
import { DEFAULT_SEED_COUNT, MIN_SEEDS_FOR_COVERAGE_CHECK } from '../world/explore/sweep.ts'
import type { NamedScenario } from '../world/scenario.ts'

const SWARM_SEED_COUNT = 1000

function getSeedCount({ name, sometimes, seeds = DEFAULT_SEED_COUNT }: NamedScenario): number {
  if (name.endsWith('swarm')) return SWARM_SEED_COUNT
  return sometimes?.length ? Math.max(seeds, MIN_SEEDS_FOR_COVERAGE_CHECK) : seeds
}

const firstSeed = Number(process.env.SIM_FIRST_SEED ?? 1)
const scenarios = await Promise.all(listBuiltInScenarios().keys().map(loadScenario))
const sweeps = scenarios.map((scenario) => ({ scenario, firstSeed, seedCount: getSeedCount(scenario) }))
await runAndReportSweeps(sweeps, { shrink: true })
