import { readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { createTempDirectory, releaseResources, runHfroute, startHfroute } from './support/hfroute.ts'

afterAll(releaseResources)

function runSimCommand(fields: string, command: string, ...flags: string[]) {
  const cwd = createTempDirectory()
  writeFileSync(join(cwd, 'my trial.mjs'), `export default { guarantee: 'It holds.', ${fields} }`)
  return runHfroute(['sim', command, './my trial.mjs', ...flags], { cwd })
}

test.each([
  [1, 'a violated guarantee', "async run() { throw new Error('no') }", 'Failed at'],
  [2, 'a sweep of no seeds', 'seeds: 0, async run() {}', 'seeds'],
  [2, 'a field of the wrong type', "adr: '0140 D4', async run() {}", 'adr'],
  [3, 'real file I/O', "async run() { process.getBuiltinModule('fs').statSync('.') }", 'does real I/O'],
  [3, 'a nondeterministic run', 'async run({ note }) { note(crypto.randomUUID()) }', 'two traces'],
])('run and replay exit %i for %s', async (code, _, fields, text) => {
  for (const result of await Promise.all([
    runSimCommand(fields, 'run'),
    runSimCommand(fields, 'replay', '--seed', '1'),
  ])) {
    expect([result.code, result.stdout + result.stderr]).toEqual([code, expect.stringContaining(text)])
  }
})

test('an unwritable --html path is not reported as a violated guarantee', async () => {
  expect((await runSimCommand('async run() {}', 'replay', '--seed', '1', '--html', 'no/such.html')).code).toBe(2)
})

test("a scenario's console output goes to stderr, and the replay command is shell-quoted", async () => {
  const { stdout, stderr } = await runSimCommand(
    "async run() { console.log('hello'); throw new Error('no') }",
    'run',
    '--json',
  )
  expect(stderr).toContain('hello')
  expect(JSON.parse(stdout).scenarios[0].report.at(-1)).toBe("Replay: hfroute sim replay './my trial.mjs' --seed 1")
})

test.each([
  [['--once'], /2\. Save/, ['SIGINT'], 130],
  [[], /2\. Save/, ['SIGINT'], 130],
  [[], /Console:/, ['SIGINT', 'SIGINT'], 0],
  [[], /Console:/, ['SIGHUP'], 0],
])('demo %j, stopped at %s by %j, leaves no temporary files', async (flags, outputPattern, signals, code) => {
  const TMPDIR = createTempDirectory()
  const demo = startHfroute(['demo', ...flags], { env: { TMPDIR } })
  await demo.waitForOutput(outputPattern)
  for (const signal of signals) demo.child.kill(signal)
  expect([(await demo.finished).code, readdirSync(TMPDIR)]).toEqual([code, []])
})
