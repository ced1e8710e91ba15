// Applies each mutant to a copy of the source and reports the run that detects it.
// Usage: npm run sim:planted -- [--refresh] [--all-scenarios] [--jobs COUNT] [AREA | PART_OF_NAME]...
import { mkdtempDisposableSync, readFileSync, writeFileSync } from 'node:fs'
import { availableParallelism, tmpdir } from 'node:os'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import type { RunId } from '../explore/plan.ts'
import { loadMutants } from './mutant.ts'
import { copyProject, runMutant } from './runner.ts'

const KILLING_SEEDS_URL = new URL('killing-seeds.json', import.meta.url)

const { values: options, positionals: filters } = parseArgs({
  allowPositionals: true,
  options: {
    refresh: { type: 'boolean', default: false },
    'all-scenarios': { type: 'boolean', default: false },
    jobs: { type: 'string', default: `${availableParallelism()}` },
  },
})
const printLine = (line: string) => process.stdout.write(`${line}\n`)

const killingRunIds: Record<string, RunId | undefined> = JSON.parse(readFileSync(KILLING_SEEDS_URL, 'utf8'))
const mutants = await loadMutants(filters)
const nameWidth = Math.max(0, ...mutants.map(({ name }) => name.length))
const queue = mutants.values()
let caughtCount = 0
let staleHintCount = 0

async function processQueue(): Promise<void> {
  using projectDirectory = mkdtempDisposableSync(join(tmpdir(), 'hfroute-mutants-'))
  copyProject(projectDirectory.path)
  for (const mutant of queue) {
    const { name, expectedScenario } = mutant
    const hint = killingRunIds[name]
    const job = { expectedScenario, hint, sweepsAllScenarios: options['all-scenarios'] }
    const { isCaught, detail, killingRunId } = await runMutant(projectDirectory.path, mutant, job)
    if (isCaught) caughtCount++
    if (killingRunId && (killingRunId.seed !== hint?.seed || killingRunId.case !== hint.case)) staleHintCount++
    killingRunIds[name] = killingRunId
    printLine(`${isCaught ? 'caught' : 'MISSED'}  ${name.padEnd(nameWidth)}  ${detail}`)
  }
}
await Promise.all(Array.from({ length: Math.min(Number(options.jobs), mutants.length) }, processQueue))

if (options.refresh) {
  const entries = (await loadMutants()).map(({ name }) => [name, killingRunIds[name]])
  writeFileSync(KILLING_SEEDS_URL, `${JSON.stringify(Object.fromEntries(entries), null, 2)}\n`)
} else if (staleHintCount > 0)
  printLine(`\nMutants that needed a sweep: ${staleHintCount}. --refresh stores their seeds.`)
printLine(`\nplanted: ${caughtCount} passed, ${mutants.length - caughtCount} failed`)
process.exitCode = mutants.length > 0 && caughtCount === mutants.length ? 0 : 1
