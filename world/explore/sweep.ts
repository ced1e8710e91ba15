import { computeTraceDigest } from '../core/trace.ts'
import { type Run, runScenario } from '../run.ts'
import type { Scenario } from '../scenario.ts'
import { type RunId, type RunRecord, runCases, runSeed } from './plan.ts'

export const DEFAULT_SEED_COUNT = 10
/**
 * A sweep of at least this many seeds fails if a `sometimes` mark is never reached. A shorter sweep only reports it.
 */
export const MIN_SEEDS_FOR_COVERAGE_CHECK = 200
const DETERMINISM_CHECK_INTERVAL = 32

/** The part of a sweep that one process runs. */
export interface Batch {
  firstSeed: number
  seedCount: number
  /** If true, also runs every enumerated case with `firstSeed`. */
  shouldEnumerate: boolean
}

export interface FailedRun {
  id: RunId
  run: Run
}

export interface BatchResult {
  runCount: number
  reachedMarks: string[]
  /** The first failed run, before shrinking. */
  failedRun: FailedRun | null
}

export async function runBatch(scenario: Scenario, batch: Batch): Promise<BatchResult> {
  const reachedMarks = new Set<string>()
  let runCount = 0
  for await (const record of generateRuns(scenario, batch)) {
    const isSampled = runCount++ % DETERMINISM_CHECK_INTERVAL === 0
    const run = isSampled || record.run.violation ? await verifyDeterminism(scenario, record) : record.run
    for (const mark of scenario.sometimes ?? []) if (run.coverageMarks.includes(mark)) reachedMarks.add(mark)
    if (run.violation) return { runCount, reachedMarks: [...reachedMarks], failedRun: { id: record.id, run } }
  }
  return { runCount, reachedMarks: [...reachedMarks], failedRun: null }
}

async function* generateRuns(
  scenario: Scenario,
  { firstSeed, seedCount, shouldEnumerate }: Batch,
): AsyncGenerator<RunRecord> {
  for (let seed = firstSeed; seed < firstSeed + seedCount; seed++) {
    const record = await runSeed(scenario, seed)
    yield record
    const hasCases = record.run.choices.some(({ enumerated }) => enumerated)
    if (shouldEnumerate && seed === firstSeed && hasCases) yield* runCases(scenario, seed)
  }
}

/** Repeats `run`. Returns it unchanged, or with a `nondeterminism` violation if the two traces differ. */
export async function verifyDeterminism(scenario: Scenario, { run, createChoiceSource }: RunRecord): Promise<Run> {
  const repeatedRun = await runScenario(scenario, createChoiceSource())
  if (run.violation?.kind === 'escape' || computeTraceDigest(repeatedRun.trace) === computeTraceDigest(run.trace))
    return run
  const mismatchIndex = run.trace.findIndex(
    (event, eventIndex) => JSON.stringify(event) !== JSON.stringify(repeatedRun.trace[eventIndex]),
  )
  const index = mismatchIndex < 0 ? run.trace.length : mismatchIndex
  const [first, second] = [run, repeatedRun].map(({ trace }) =>
    trace[index] ? `${trace[index].text} at ${trace[index].atMs} ms` : 'the end',
  )
  const message = `one seed produced two traces: step ${index + 1} was "${first}", then "${second}"`
  return {
    ...run,
    trace: run.trace.slice(0, index + 1),
    violation: { kind: 'nondeterminism', name: 'two traces', message },
  }
}
