// Lists the branches of `src` that a sweep never runs.
// Usage: npm run sim:coverage -- [--seeds COUNT] [--max-seconds SECONDS] [--under DIRECTORY]... [SCENARIO]...
import { globSync, readFileSync } from 'node:fs'
import { stripTypeScriptTypes } from 'node:module'
import { dirname } from 'node:path'
import { parseArgs } from 'node:util'
import { getCountsByOffset, startCoverage } from './coverage.ts'

const MAX_EXCERPT_LENGTH = 80

const { values: options, positionals: names } = parseArgs({
  allowPositionals: true,
  options: {
    seeds: { type: 'string', default: '300' },
    'max-seconds': { type: 'string', default: '150' },
    under: { type: 'string', multiple: true, default: ['src/gateway', 'src/factory', 'src/io', 'src/protocol'] },
  },
})
const printLine = (line: string) => process.stdout.write(`${line}\n`)

const takeCoverage = await startCoverage()
const [{ loadScenario }, { runSeed }] = await Promise.all([import('../catalog.ts'), import('../explore/plan.ts')])
const scenarios = await Promise.all((names.length > 0 ? names : ['swarm']).map(loadScenario))
let seedCount = 0
while (seedCount < Number(options.seeds) && process.uptime() < Number(options['max-seconds'])) {
  seedCount++
  for (const scenario of scenarios) {
    const { violation } = (await runSeed(scenario, seedCount)).run
    if (violation) printLine(`FAIL ${scenario.name} (seed ${seedCount}): ${violation.name}`)
  }
}
const coverage = await takeCoverage()

const patterns = options.under.map((directory) => `${directory}/**/*.ts`)
const files = globSync(patterns, { exclude: ['**/*.test.ts'] })
  .sort()
  .map((path) => {
    const code = stripTypeScriptTypes(readFileSync(path, 'utf8'))
    const ranges = coverage.get(path)
    const counts = getCountsByOffset(ranges ?? [], code.length)
    // A line of code has a word outside a comment. It has run if its first word has.
    const offsets = Array.from(code.matchAll(/^[^\w\n/*]*\w/gm), (match) => match.index + match[0].length - 1)
    const missedBranches = (ranges ?? [])
      .filter(({ count }) => count === 0)
      .toSorted((left, right) => left.startOffset - right.startOffset)
      .map(({ startOffset, endOffset }) => {
        const excerpt = code.slice(startOffset, endOffset).replace(/\s+/g, ' ').trim().slice(0, MAX_EXCERPT_LENGTH)
        return `${path}:${code.slice(0, startOffset).split('\n').length}  ${excerpt}`
      })
    const runLineCount = offsets.filter((offset) => counts[offset]).length
    const findings = ranges || offsets.length === 0 ? missedBranches : [`${path}  never loaded`]
    return { path, lineCount: offsets.length, runLineCount, findings }
  })

for (const { findings } of files) for (const finding of findings) printLine(finding)
printLine(`\nAfter ${seedCount} seeds:`)
printLine('\n| Directory | Lines of code | Run | Branches never run |\n|---|--:|--:|--:|')
for (const [directory, group] of [...Map.groupBy(files, ({ path }) => dirname(path)), ['All', files] as const]) {
  const sumFiles = (getValue: (file: (typeof files)[number]) => number) =>
    group.reduce((sum, file) => sum + getValue(file), 0)
  const lineCount = sumFiles((file) => file.lineCount)
  const percent = Math.floor((100 * sumFiles((file) => file.runLineCount)) / lineCount)
  printLine(`| ${directory} | ${lineCount} | ${percent}% | ${sumFiles((file) => file.findings.length)} |`)
}
