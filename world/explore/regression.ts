import { existsSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { loadScenario } from '../catalog.ts'
import { createReplayChoiceSource } from '../core/choices.ts'
import { describeRun, describeViolation } from '../report/failure.ts'
import { type Run, runScenario } from '../run.ts'
import { type Regression, type RegressionV1, readRegression } from './regression-format.ts'
import { getSituation } from './regression-record.ts'
import { createRegressionReplay } from './regression-replay.ts'

const MAX_ATTEMPTS = 200
/** One run that reaches the situation may still miss the bug, so the search continues until this many have. */
const TARGET_MATCH_COUNT = 8

interface SearchResult {
  failedRun: Run | null
  /** What the closest run did not reach. Empty if any run reached the entire situation. */
  missingMarks: string[]
}

export const regressionFiles = (directory: string): string[] =>
  (existsSync(directory) ? readdirSync(directory) : [])
    .filter((name) => name.endsWith('.json'))
    .map((name) => join(directory, name))

/** Replays the saved run in `file`. Throws if a replay fails, or if none reaches the saved situation. */
export async function checkRegression(file: string): Promise<void> {
  const regression = readRegression(file)
  const { failedRun, missingMarks } = await searchRegression(regression)
  if (failedRun) {
    const report = [...describeViolation(failedRun), ...describeRun(failedRun)]
    throw new Error([`${file} regressed: ${regression.why}`, ...report].join('\n'))
  }
  if (missingMarks.length === 0) return
  const hint = 'Find the situation again with a sweep, and save it over this file.'
  throw new Error([`${file} no longer reaches the situation that it was saved for:`, ...missingMarks, hint].join('\n'))
}

/** Replays `regression` until a run fails, `TARGET_MATCH_COUNT` runs reach its situation, or `MAX_ATTEMPTS` have run. */
export async function searchRegression(regression: RegressionV1 | Regression): Promise<SearchResult> {
  const scenario = await loadScenario(regression.scenario)
  if (regression.schema_version === 1) {
    const run = await runScenario(scenario, createReplayChoiceSource(regression.tape))
    return { failedRun: run.violation && run, missingMarks: findMissingMarksV1(regression, run) }
  }

  let closestMissingMarks: string[] | undefined
  for (let attempt = 0, matchCount = 0; attempt < MAX_ATTEMPTS && matchCount < TARGET_MATCH_COUNT; attempt++) {
    const { choiceSource, unusedLabels } = createRegressionReplay(regression, attempt)
    const run = await runScenario(scenario, choiceSource)
    if (run.violation) return { failedRun: run, missingMarks: [] }
    const missingMarks = [...new Set(regression.situation).difference(new Set(getSituation(run))), ...unusedLabels]
    if (missingMarks.length === 0) matchCount++
    if (!closestMissingMarks || missingMarks.length < closestMissingMarks.length) closestMissingMarks = missingMarks
  }
  return { failedRun: null, missingMarks: closestMissingMarks ?? [] }
}

/** Version 1 also lists the descriptions of zero-valued choices, and requires every label of `tape` to be used. */
function findMissingMarksV1({ situation, tape }: RegressionV1, { choices, coverageMarks }: Run): string[] {
  const reachedMarks = new Set([...choices.map(({ description }) => description), ...coverageMarks])
  const unusedLabels = Object.keys(tape).filter((label) => !choices.some((choice) => choice.label === label))
  return [...situation.filter((mark) => !reachedMarks.has(mark)), ...unusedLabels]
}
