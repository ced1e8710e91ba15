import { DEFAULT_SEED_COUNT, runBatch } from './explore/sweep.ts'
import { type SweepResult, summarizeSweep } from './explore/sweep-result.ts'
import type { NamedScenario } from './scenario.ts'

export interface CheckOptions {
  seeds?: number
  /** The first seed; 1 by default. */
  seed?: number
  /** If false, only the seeds are run, and they sample the enumerated choices. True by default. */
  enumerate?: boolean
  /** The prefix of the replay command in a failure report. */
  command?: string
}

/** Sweeps `scenario` in the current process, for use in a test runner. Throws the full report if a run fails. */
export async function check(scenario: NamedScenario, options: CheckOptions = {}): Promise<SweepResult> {
  const {
    seeds: seedCount = scenario.seeds ?? DEFAULT_SEED_COUNT,
    seed: firstSeed = 1,
    command = 'npx hfroute sim',
  } = options
  // A sweep with zero runs would pass vacuously.
  if (!Number.isSafeInteger(firstSeed) || !Number.isSafeInteger(seedCount) || seedCount < 1)
    throw new RangeError(
      `seed and seeds must be integers, with seeds >= 1; got seed ${firstSeed} and seeds ${seedCount}`,
    )
  const batchResult = await runBatch(scenario, { firstSeed, seedCount, shouldEnumerate: options.enumerate ?? true })
  const result = await summarizeSweep(scenario, [batchResult], { seedCount, command })
  if (!result.ok) throw new Error(`\n${result.report.join('\n')}`)
  return result
}
