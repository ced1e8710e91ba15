import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { stat } from 'node:fs'
import { expect, test } from 'vitest'
import { listBuiltInScenarios, loadScenario } from './catalog.ts'
import { check } from './check.ts'
import { computeTraceDigest } from './core/trace.ts'
import { runSeed } from './explore/plan.ts'
import { renderTimelinePage } from './report/page.ts'
import type { NamedScenario } from './scenario.ts'

const createScenario = (run: NamedScenario['run'], overrides = {}): NamedScenario => ({
  name: 'trial',
  guarantee: 'It holds.',
  run,
  ...overrides,
})
const getReport = (scenario: NamedScenario, seeds = 50) =>
  check(scenario, { seeds }).then(
    () => 'passed',
    ({ message }) => message,
  )

test('a failure is shrunk, and its report includes the replay command', async () => {
  const report = await getReport(
    createScenario(async ({ choose, gateway }) => {
      const [size, colour] = [choose.between('size', 0, 5000), choose.oneOf('colour', ['red', 'green', 'blue'])]
      await gateway.boundKey()
      assert(size < 7, `too large in ${colour}`)
    }),
  )
  expect(report).toContain('Guarantee: It holds.')
  expect(report).toContain('Smallest failing run: size=7, colour=red\n')
  expect(report).toMatch(/gateway → client +200 issued key_1 \(#1\)\n✗ +\d+ .*violation: too large in red/)
  expect(report).toMatch(/Replay: npx hfroute sim replay trial --seed \d+/)
})

test('enumeration runs every combination once, including choices that depend on an earlier choice', async () => {
  const seen = new Set<string>()
  const result = await check(
    createScenario(async ({ choose }) => {
      const first = choose.each('first', ['a', 'b'])
      seen.add(first === 'a' ? first : first + choose.each('second', [1, 2, 3]))
    }),
    { seeds: 1 },
  )
  expect([...seen].sort()).toEqual(['a', 'b1', 'b2', 'b3'])
  expect(result.runs).toBe(5)
})

test('a mark that is never reached fails a long sweep, and is only reported by a short one', async () => {
  const scenario = createScenario(async ({ reached }) => reached('easy'), { sometimes: ['easy', 'hard'] })
  expect((await check(scenario, { seeds: 199 })).unreached).toEqual(['hard'])
  expect(await getReport(scenario, 200)).toContain('never reached: hard')
})

test.each([
  ['real file I/O', () => new Promise((resolve) => stat('.', resolve)), 'fs.stat does real I/O'],
  ['thread pool work', async () => randomBytes(1, () => {}), 'a real RANDOMBYTESREQUEST escaped'],
  ['a deadlock', () => new Promise(() => {}), 'deadlock'],
  ['an unhandled rejection', async () => void Promise.reject(new Error('stray')), 'stray'],
  ['a throw in a timer', async () => setTimeout(() => assert.fail('thrown')), 'thrown'],
])('%s fails the run', async (_, action, expected) => {
  expect(
    await getReport(
      createScenario(({ sleep }) => action().then(() => sleep(5))),
      1,
    ),
  ).toContain(expected)
})

test('a nondeterministic run fails', async () => {
  let count = 0
  expect(await getReport(createScenario(async ({ note }) => note(`run ${count++}`)))).toContain(
    'one seed produced two traces',
  )
})

test('equal seeds produce equal traces, and different seeds produce different traces', async () => {
  const scenario = await loadScenario('racing-mint')
  const digests = []
  for (const seed of [7, 8, 7]) digests.push(computeTraceDigest((await runSeed(scenario, seed)).run.trace))
  expect(digests[0]).toBe(digests[2])
  expect(digests[0]).not.toBe(digests[1])
})

test('the timeline page escapes HTML and marks the failing step', async () => {
  const scenario = createScenario(async ({ note }) => {
    note('<script>alert(1)</script>')
    assert.fail('<b>')
  })
  const page = renderTimelinePage(scenario, { seed: 1 }, (await runSeed(scenario, 1)).run)
  expect(page).not.toMatch(/<script|: <b>/)
  expect(page).toMatch(/&lt;script&gt;.*\n.*id="failing".*violation: &lt;b&gt;/)
})

test('every decision of both ADRs has a scenario', async () => {
  const scenarios = await Promise.all([...listBuiltInScenarios().keys()].map(loadScenario))
  const listDecisionIds = (adrNumber: string, count: number) =>
    Array.from({ length: count }, (_, index) => `${adrNumber} D${index + 1}`)
  expect(scenarios.flatMap(({ adr }) => adr)).toEqual(
    expect.arrayContaining([...listDecisionIds('0140', 9), ...listDecisionIds('0141', 5)]),
  )
})

test.each([{ seeds: 0 }, { seeds: Number.NaN }, { seed: Number.NaN }])('check rejects the options %o', (options) =>
  expect(check(createScenario(assert.fail), options)).rejects.toThrow('must be integers'),
)
