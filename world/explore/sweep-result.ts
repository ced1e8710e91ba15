import type { Violation } from '../core/context.ts'
import { describeFailure } from '../report/failure.ts'
import type { NamedScenario } from '../scenario.ts'
import type { RunId } from './plan.ts'
import { shrinkRun } from './shrink.ts'
import { type BatchResult, MIN_SEEDS_FOR_COVERAGE_CHECK } from './sweep.ts'

/** The result of sweeping one scenario. */
export interface SweepResult {
  name: string
  ok: boolean
  runs: number
  /** The scenario's `sometimes` marks that no run reached. */
  unreached: string[]
  failure: (RunId & Violation) | null
  /** The lines of the human-readable failure report. Empty if `ok` is true. */
  report: string[]
}

export const isSimulatorFault = (violation: Violation | null): boolean =>
  violation?.kind === 'escape' || violation?.kind === 'nondeterminism'

export async function summarizeSweep(
  scenario: NamedScenario,
  batches: readonly BatchResult[],
  { seedCount, command, shrinks = true }: { seedCount: number; command: string; shrinks?: boolean },
): Promise<SweepResult> {
  const { name } = scenario
  const runs = batches.reduce((sum, batch) => sum + batch.runCount, 0)
  const reachedMarks = new Set(batches.flatMap((batch) => batch.reachedMarks))
  const unreached = (scenario.sometimes ?? []).filter((mark) => !reachedMarks.has(mark))
  const [failedRun] = batches
    .flatMap((batch) => batch.failedRun ?? [])
    .sort((left, right) => left.id.seed - right.id.seed)

  if (failedRun?.run.violation) {
    const { id, run } = failedRun
    const smallestRun = shrinks && !isSimulatorFault(run.violation) ? await shrinkRun(scenario, run) : run
    const report = describeFailure(scenario, id, smallestRun, command)
    return { name, ok: false, runs, unreached: [], failure: { ...id, ...failedRun.run.violation }, report }
  }
  const lacksCoverage = unreached.length > 0 && seedCount >= MIN_SEEDS_FOR_COVERAGE_CHECK
  const report = lacksCoverage ? [`FAIL ${name}: in ${runs} runs it never reached: ${unreached.join('; ')}`] : []
  return { name, ok: !lacksCoverage, runs, unreached, failure: null, report }
}
