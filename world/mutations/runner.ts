import { fork } from 'node:child_process'
import { once } from 'node:events'
import { cpSync, existsSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { loadScenario } from '../catalog.ts'
import { createReplayChoiceSource, toRecordedChoices } from '../core/choices.ts'
import type { RunId } from '../explore/plan.ts'
import { searchRegression } from '../explore/regression.ts'
import { readRegression } from '../explore/regression-format.ts'
import { isSimulatorFault } from '../explore/sweep-result.ts'
import { describeRunId } from '../report/failure.ts'
import { runScenario } from '../run.ts'
import type { Detection, DetectionJob } from './detect.ts'
import { applyMutant, type Mutant } from './mutant.ts'

const DETECTION_TIMEOUT_MS = 300_000
/** After a rename, a stale `replace` text fails every run without introducing the intended bug. */
const STALE_IDENTIFIER_PATTERN = /[\w.#]+ is not (?:defined|a function)/

export interface MutantResult {
  isCaught: boolean
  detail: string
  /** The run of `expectedScenario` that detected the mutant. */
  killingRunId?: RunId
}

/** Copies the files that a mutant can change into `projectDirectory`, and links the rest. */
export function copyProject(projectDirectory: string): void {
  for (const name of ['src', 'world', 'scenarios', 'regressions', 'package.json'])
    cpSync(name, join(projectDirectory, name), { recursive: true })
  for (const name of ['node_modules', 'fixtures', 'docs']) symlinkSync(resolve(name), join(projectDirectory, name))
}

/** Runs `script` in `projectDirectory`, with `job` as JSON in argv. Returns the result that it sends, or its error. */
export async function runInProject<Result>(
  projectDirectory: string,
  script: string,
  job: object,
  timeoutMs?: number,
): Promise<{ result: Result } | { error: string }> {
  const child = fork(script, [JSON.stringify(job)], {
    cwd: projectDirectory,
    env: { ...process.env, NODE_COMPILE_CACHE: join(projectDirectory, 'compile-cache') },
    serialization: 'advanced',
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
    timeout: timeoutMs,
  })
  let stderr = ''
  let outcome: { result: Result } | undefined
  child.stderr?.on('data', (chunk) => (stderr += chunk))
  child.on('message', (message: typeof outcome) => (outcome = message))
  const [exitCode, signal] = await once(child, 'close')
  return (
    outcome ?? {
      error: /^\w*(?:Error|Failure)\b.*/m.exec(stderr)?.[0] ?? `the process exited with ${signal ?? exitCode}`,
    }
  )
}

/** Repeats the detecting run in this process, whose source is not mutated. */
async function failsWithoutMutant({ source, id, run }: Detection): Promise<boolean> {
  if (!id) return (await searchRegression(readRegression(source))).failedRun !== null
  const choiceSource = createReplayChoiceSource(toRecordedChoices(run.choices))
  return (await runScenario(await loadScenario(source), choiceSource)).violation !== null
}

/** Applies `mutant` in `projectDirectory`, looks for a run that it fails, and restores the file. */
export async function runMutant(projectDirectory: string, mutant: Mutant, job: DetectionJob): Promise<MutantResult> {
  const createMissedResult = (detail: string) => ({ isCaught: false, detail })
  const path = join(projectDirectory, mutant.file)
  const originalText = existsSync(path) ? readFileSync(path, 'utf8') : ''
  const mutatedText = applyMutant(originalText, mutant)
  if (mutatedText === null) return createMissedResult(`no longer applies to ${mutant.file}`)

  writeFileSync(path, mutatedText)
  const timeoutMs = job.sweepsAllScenarios ? undefined : DETECTION_TIMEOUT_MS
  const outcome = await runInProject<Detection | null>(projectDirectory, 'world/mutations/detect.ts', job, timeoutMs)
  writeFileSync(path, originalText)
  if ('error' in outcome) return createMissedResult(`could not run: ${outcome.error}`)
  const detection = outcome.result
  if (!detection?.run.violation) return createMissedResult(`survived ${mutant.expectedScenario}`)

  const { source, id } = detection
  const { violation, trace } = detection.run
  const location = id ? `${source} (${describeRunId(id)})` : source
  const staleIdentifier = STALE_IDENTIFIER_PATTERN.exec(
    [violation.message, ...trace.map(({ text }) => text)].join('\n'),
  )
  if (staleIdentifier) return createMissedResult(`its replace text is invalid: ${staleIdentifier[0]}`)
  if (isSimulatorFault(violation)) return createMissedResult(`${location} has a simulator error: ${violation.name}`)
  if (await failsWithoutMutant(detection)) return createMissedResult(`${location} also fails without the mutant`)
  return {
    isCaught: true,
    detail: violation.kind === 'invariant' ? `${location}: ${violation.name}` : location,
    killingRunId: source === mutant.expectedScenario ? id : undefined,
  }
}
