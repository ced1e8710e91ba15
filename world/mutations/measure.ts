// Measures how many of the mutants in FILE `npm test` detects, and how many the swarm alone does.
// Usage: npm run sim:measure -- FILE [--swarm-seconds SECONDS] [--only swarm|tests] [--jobs COUNT] [PART_OF_NAME]...
// FILE is a module or JSON file with an array of `{name, file, find, replace}`.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { cpSync, globSync, mkdtempDisposableSync, readFileSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { parseArgs } from 'node:util'
import type { MeasureJob, SwarmResult } from './measure-worker.ts'
import { applyMutant, findMutantRange, type Mutant } from './mutant.ts'
import { copyProject, runInProject } from './runner.ts'

/** A mutant that loops forever fails `npm test` too. */
const HANG_TIMEOUT_MS = 30 * 60_000

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    'swarm-seconds': { type: 'string', default: '60' },
    only: { type: 'string' },
    jobs: { type: 'string', default: '1' },
  },
})
const [mutantsPath, ...filters] = positionals
if (!mutantsPath) throw new Error('the first argument must be the path of a file of mutants')
const printLine = (line: string) => process.stdout.write(`${line}\n`)

const allMutants: Mutant[] = mutantsPath.endsWith('.json')
  ? JSON.parse(readFileSync(mutantsPath, 'utf8'))
  : (await import(pathToFileURL(resolve(mutantsPath)).href)).default
const mutants = allMutants.filter(({ name }) => filters.length === 0 || filters.some((filter) => name.includes(filter)))
const ranges = mutants.map((mutant) => {
  const range = findMutantRange(readFileSync(mutant.file, 'utf8'), mutant)
  if (!range) throw new Error(`${mutant.file} must contain the find text of "${mutant.name}" exactly once`)
  return { file: mutant.file, ...range }
})

// Every copy is made before the first run, so that later edits to the checkout do not affect the measurement.
using cleanup = new DisposableStack()
const projectDirectories = Array.from({ length: Number(options.jobs) }, () => {
  const { path } = cleanup.use(mkdtempDisposableSync(join(tmpdir(), 'hfroute-measure-')))
  copyProject(path)
  for (const name of globSync(['*.{ts,json,md}'])) cpSync(name, join(path, name))
  return path
})

const runJob = <Result>(projectDirectory: string, job: MeasureJob) =>
  runInProject<Result>(projectDirectory, 'world/mutations/measure-worker.ts', job, HANG_TIMEOUT_MS)

/** Returns the first failing test, or null. */
async function runVitest(projectDirectory: string, args: string[]): Promise<string | null> {
  const flags = ['--run', '--bail=1', '--maxWorkers=1', '--reporter=dot']
  const env = { ...process.env, NO_COLOR: '1' }
  const child = spawn('node_modules/.bin/vitest', [...args, ...flags], { cwd: projectDirectory, env })
  let output = ''
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk))
  const [exitCode] = await once(child, 'close')
  return exitCode === 0 ? null : (/FAIL +(.*)/.exec(output)?.[1] ?? `vitest exited with ${exitCode}`)
}

/** Returns the test files under `directories`. */
const listTests = (projectDirectory: string, ...directories: string[]): string[] =>
  globSync(
    directories.map((directory) => `${directory}/**/*.test.{ts,tsx}`),
    {
      cwd: projectDirectory,
      // The worker runs the scenarios, and the test of the mutants' own `find` texts would detect any edit.
      exclude: ['scenarios/shards/**', 'scenarios/real/**', 'world/mutations/**'],
    },
  )

const TEST_DIRECTORIES = ['src', 'world', 'scenarios', 'regressions', 'docs']

/** Runs `npm test`, the likeliest and cheapest parts first, but of the scenarios only `names`. Returns the first failure. */
async function runTests(projectDirectory: string, file: string, names: string[]): Promise<string | null> {
  const nearbyTests = listTests(projectDirectory, dirname(file))
  const nearbyFailure = nearbyTests.length > 0 ? await runVitest(projectDirectory, nearbyTests) : null
  if (nearbyFailure) return nearbyFailure
  const outcome = await runJob<string | null>(projectDirectory, { kind: 'scenarios', names })
  const otherTests = listTests(projectDirectory, ...TEST_DIRECTORIES).filter((path) => !nearbyTests.includes(path))
  return ('error' in outcome ? outcome.error : outcome.result) ?? runVitest(projectDirectory, otherTests)
}

async function selectScenarios(projectDirectory: string): Promise<string[][]> {
  const outcome = await runJob<string[][]>(projectDirectory, { kind: 'select', ranges })
  if ('error' in outcome) throw new Error(outcome.error)
  const failure = await runVitest(projectDirectory, listTests(projectDirectory, ...TEST_DIRECTORIES))
  if (failure) throw new Error(`a test fails without any mutant: ${failure}`)
  return outcome.result
}

const namesByMutant = options.only === 'swarm' ? [] : await selectScenarios(projectDirectories[0] as string)
const caughtCounts = { tests: 0, swarm: 0 }
const queue = mutants.entries()

async function processQueue(projectDirectory: string): Promise<void> {
  for (const [index, mutant] of queue) {
    const path = join(projectDirectory, mutant.file)
    const originalText = readFileSync(path, 'utf8')
    writeFileSync(path, applyMutant(originalText, mutant) as string)
    const lines = [mutant.name]
    let testFailure: string | null = null
    if (options.only !== 'tests') {
      const outcome = await runJob<SwarmResult>(projectDirectory, {
        kind: 'swarm',
        cpuSeconds: Number(options['swarm-seconds']),
      })
      const { failure, isInTestSuite, seedCount, cpuSeconds } =
        'error' in outcome
          ? { failure: outcome.error, isInTestSuite: false, seedCount: 0, cpuSeconds: 0 }
          : outcome.result
      if (failure) caughtCounts.swarm++
      if (isInTestSuite) testFailure = failure
      lines.push(
        `  swarm     ${failure ? `caught  ${failure}` : `MISSED  ${seedCount} seeds`} (${cpuSeconds.toFixed(0)} CPU-s)`,
      )
    }
    if (options.only !== 'swarm') {
      const names = namesByMutant[index] ?? []
      testFailure ??= await runTests(projectDirectory, mutant.file, names)
      if (testFailure) caughtCounts.tests++
      lines.push(
        `  npm test  ${testFailure ? `caught  ${testFailure}` : `MISSED  ${names.length} scenarios run this code`}`,
      )
    }
    writeFileSync(path, originalText)
    printLine(lines.join('\n'))
  }
}
await Promise.all(projectDirectories.map(processQueue))

if (options.only !== 'swarm') printLine(`\nnpm test: ${caughtCounts.tests} of ${mutants.length}`)
if (options.only !== 'tests')
  printLine(`swarm, ${options['swarm-seconds']} CPU-seconds: ${caughtCounts.swarm} of ${mutants.length}`)
