// Runs in a mutated copy of the project. Takes a `DetectionJob` as JSON in argv, and sends a `Detection` or null.
import { listBuiltInScenarios, loadScenario } from '../catalog.ts'
import { type RunId, runById } from '../explore/plan.ts'
import { searchRegression } from '../explore/regression.ts'
import { readRegression } from '../explore/regression-format.ts'
import { DEFAULT_SEED_COUNT, runBatch } from '../explore/sweep.ts'
import type { Run } from '../run.ts'

const FALLBACK_SEED_COUNT = 200
const SWARM_FALLBACK_SEED_COUNT = 1000

export interface DetectionJob {
  expectedScenario: string
  /** The run that detected the mutant last time. */
  hint?: RunId
  /** If true and `expectedScenario` passes, sweeps every other scenario. */
  sweepsAllScenarios: boolean
}

export interface Detection {
  /** A scenario name or a regression file. */
  source: string
  /** Absent for a regression file. */
  id?: RunId
  run: Run
}

async function sweepScenario(source: string, seedCount?: number): Promise<Detection | null> {
  const scenario = await loadScenario(source)
  seedCount ??= scenario.seeds ?? DEFAULT_SEED_COUNT
  const { failedRun } = await runBatch(scenario, { firstSeed: 1, seedCount, shouldEnumerate: true })
  return failedRun && { source, ...failedRun }
}

async function detectMutant({ expectedScenario: source, hint, sweepsAllScenarios }: DetectionJob) {
  if (source.endsWith('.json')) {
    const { failedRun } = await searchRegression(readRegression(source))
    return failedRun && { source, run: failedRun }
  }
  const hintedRecord = hint && (await runById(await loadScenario(source), hint))
  if (hintedRecord?.run.violation) return { source, id: hintedRecord.id, run: hintedRecord.run }

  let detection = await sweepScenario(source, source === 'swarm' ? SWARM_FALLBACK_SEED_COUNT : FALLBACK_SEED_COUNT)
  if (sweepsAllScenarios) for (const name of listBuiltInScenarios().keys()) detection ??= await sweepScenario(name)
  return detection
}

const detection: Detection | null = await detectMutant(JSON.parse(process.argv[2] as string))
process.send?.({ result: detection }, () => process.exit())
