import { mkdirSync, writeFileSync } from 'node:fs'
import { loadScenario } from '../../../world/catalog.ts'
import { createReplayChoiceSource, toRecordedChoices } from '../../../world/core/choices.ts'
import { computeTraceDigest } from '../../../world/core/trace.ts'
import { type RunId, runById } from '../../../world/explore/plan.ts'
import { recordRegression } from '../../../world/explore/regression-record.ts'
import { shrinkRun } from '../../../world/explore/shrink.ts'
import { verifyDeterminism } from '../../../world/explore/sweep.ts'
import { isSimulatorFault } from '../../../world/explore/sweep-result.ts'
import { describeAdr, describeRunId, describeViolation } from '../../../world/report/failure.ts'
import { renderTimelinePage } from '../../../world/report/page.ts'
import { buildSteps, describeChoices, formatSteps, simplifyTrace } from '../../../world/report/timeline.ts'
import { Failure, getErrorCode } from '../../protocol/failure.ts'
import { EXIT_REFUSED, EXIT_SIMULATOR, printJson, printToStderr, printToStdout } from '../output.ts'

interface ReplayOptions extends RunId {
  shrink: boolean
  html?: string
  save?: string
  why?: string
  json?: boolean
}

export async function replayScenario(source: string, options: ReplayOptions): Promise<void> {
  if (options.save !== undefined && !/^\w[\w.-]*$/.test(options.save)) {
    throw new Failure('usage', '--save takes a name, not a path', 'use letters, digits and hyphens, as in lost-revoke')
  }
  const scenario = await loadScenario(source)
  const id = { seed: options.seed, case: options.case }
  const runRecord = await runById(scenario, id)
  if (!runRecord) throw new Failure('usage', `${scenario.name} has no case ${id.case}`, 'give a lower --case, or none')
  const confirmedRun = await verifyDeterminism(scenario, runRecord)
  const shouldShrink = options.shrink && confirmedRun.violation && !isSimulatorFault(confirmedRun.violation)
  const run = shouldShrink ? await shrinkRun(scenario, confirmedRun) : confirmedRun
  const { violation, trace } = run
  const digest = computeTraceDigest(confirmedRun.trace)

  if (options.json) {
    printJson({
      ok: !violation,
      trace_digest: digest,
      name: scenario.name,
      ...id,
      failure: violation,
      trace: simplifyTrace(trace),
    })
  } else {
    printToStdout(
      `${violation ? 'FAIL' : 'PASS'} ${scenario.name} (${describeRunId(id)})  ${describeAdr(scenario)}`.trimEnd(),
      `Guarantee: ${scenario.guarantee}`,
      describeViolation(run),
      `${shouldShrink ? 'Smallest failing run' : 'This run'}: ${describeChoices(run.choices)}`,
    )
    for (const line of formatSteps(buildSteps({ trace, violation }))) printToStdout(line)
    printToStdout(`Trace digest: ${digest}`)
  }

  if (options.html) writeOutputFile(options.html, renderTimelinePage(scenario, id, run))
  if (options.save) {
    const why = options.why || (describeViolation(run)[0] ?? scenario.guarantee)
    const regression = await recordRegression(scenario, createReplayChoiceSource(toRecordedChoices(run.choices)), why)
    mkdirSync('regressions', { recursive: true })
    writeOutputFile(`regressions/${options.save}.json`, `${JSON.stringify(regression, null, 2)}\n`)
  }
  if (violation) process.exitCode = isSimulatorFault(violation) ? EXIT_SIMULATOR : EXIT_REFUSED
}

function writeOutputFile(file: string, text: string): void {
  try {
    writeFileSync(file, text)
  } catch (error) {
    throw new Failure(
      'usage',
      `${file} cannot be written: ${getErrorCode(error)}`,
      'check its directory and permissions',
    )
  }
  printToStderr(`wrote ${file}`)
}
