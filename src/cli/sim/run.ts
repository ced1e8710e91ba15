import { availableParallelism } from 'node:os'
import { listBuiltInScenarios, loadScenario } from '../../../world/catalog.ts'
import { assertDatabaseEngineInstalled, isDatabaseEngineInstalled } from '../../../world/database/engine.ts'
import { runSweeps, type SweepConfig } from '../../../world/explore/pool.ts'
import { type BatchResult, DEFAULT_SEED_COUNT } from '../../../world/explore/sweep.ts'
import { isSimulatorFault, type SweepResult, summarizeSweep } from '../../../world/explore/sweep-result.ts'
import { getSimCommand } from '../invocation.ts'
import { EXIT_REFUSED, EXIT_SIMULATOR, printJson, printToStderr, printToStdout } from '../output.ts'

interface SweepOptions {
  seeds?: number
  seed?: number
  jobs?: number
  shrink: boolean
  json?: boolean
}

const PROGRESS_LOG_INTERVAL_MS = 15_000

export async function runScenarios(names: string[], options: SweepOptions): Promise<void> {
  const scenarios = await Promise.all(
    [...new Set(names.length > 0 ? names : listBuiltInScenarios().keys())].map(loadScenario),
  )
  const postgresScenarios = scenarios.filter(({ stores }) => stores?.includes('postgres'))
  if (names.length > 0 && postgresScenarios.length > 0) assertDatabaseEngineInstalled()
  const skippedScenarios = isDatabaseEngineInstalled() ? [] : postgresScenarios
  if (skippedScenarios.length > 0)
    printToStderr(
      `skipped ${skippedScenarios.length} scenarios on PostgreSQL; they need the package @electric-sql/pglite`,
    )
  const sweeps = scenarios
    .filter((scenario) => !skippedScenarios.includes(scenario))
    .map((scenario) => ({
      scenario,
      firstSeed: options.seed ?? 1,
      seedCount: options.seeds ?? (options.seed === undefined ? (scenario.seeds ?? DEFAULT_SEED_COUNT) : 1),
    }))
  await runAndReportSweeps(sweeps, options)
}

/** Runs `sweeps`, prints their results, and sets `process.exitCode` if any fails. */
export async function runAndReportSweeps(
  sweeps: readonly SweepConfig[],
  options: Pick<SweepOptions, 'jobs' | 'shrink' | 'json'>,
): Promise<void> {
  const progress = createProgressReporter()
  const results = new Map<SweepConfig, BatchResult[]>()
  await runSweeps(sweeps, options.jobs ?? availableParallelism(), {
    onProgress: (runCount, completedFraction) =>
      progress.showProgress(
        `${Math.floor(completedFraction * 100)}%, ${runCount} runs, ${results.size} of ${sweeps.length} scenarios`,
      ),
    onSweepComplete: (sweepConfig, batches) => results.set(sweepConfig, batches),
  })
  progress.clearProgress()

  const sweepResults: SweepResult[] = []
  for (const sweepConfig of sweeps) {
    const summaryOptions = { seedCount: sweepConfig.seedCount, command: getSimCommand(), shrinks: options.shrink }
    sweepResults.push(await summarizeSweep(sweepConfig.scenario, results.get(sweepConfig) ?? [], summaryOptions))
  }
  const failedSweeps = sweepResults.filter(({ ok }) => !ok)
  const runCount = sweepResults.reduce((sum, result) => sum + result.runs, 0)
  if (options.json) printJson({ ok: failedSweeps.length === 0, runs: runCount, scenarios: sweepResults })
  else {
    printToStdout(
      sweepResults.filter(({ ok }) => ok).map(formatPassLine),
      failedSweeps.flatMap(({ report }) => ['', ...report]),
    )
    printToStdout(
      '',
      `${runCount} runs`,
      `${sweepResults.length - failedSweeps.length} passed, ${failedSweeps.length} failed`,
    )
  }
  if (failedSweeps.length > 0)
    process.exitCode = failedSweeps.every(({ failure }) => isSimulatorFault(failure)) ? EXIT_SIMULATOR : EXIT_REFUSED
}

const formatPassLine = ({ name, runs: runCount, unreached }: SweepResult): string =>
  `ok   ${name} (${runCount} runs)${unreached.length > 0 ? `; not reached: ${unreached.join('; ')}` : ''}`

/**
 * Reports progress on stderr: redraws one line on a TTY, and otherwise logs a line every `PROGRESS_LOG_INTERVAL_MS`.
 */
function createProgressReporter() {
  const { stderr } = process
  let loggedAtMs = performance.now()
  return {
    showProgress(text: string) {
      if (stderr.isTTY) stderr.write(`\r\x1b[K${text}`)
      else if (performance.now() - loggedAtMs > PROGRESS_LOG_INTERVAL_MS) {
        loggedAtMs = performance.now()
        printToStderr(text)
      }
    },
    clearProgress: () => stderr.isTTY && stderr.write('\r\x1b[K'),
  }
}
