import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { loadScenario } from '../catalog.ts'
import { createReplayChoiceSource } from '../core/choices.ts'
import { checkRegression } from './regression.ts'
import { recordRegression } from './regression-record.ts'

const directory = mkdtempSync(join(tmpdir(), 'hfroute-regression-'))
afterAll(() => rmSync(directory, { recursive: true }))
let fileCount = 0

function writeTempFile(extension: string, text: string) {
  const path = join(directory, `${fileCount++}.${extension}`)
  writeFileSync(path, text)
  return path
}

const writeScenario = (body: string) =>
  writeTempFile(
    'mjs',
    `export default { guarantee: '', async run({ choose, reached, host }) {
      const createArbitrary = (value) => ({ generate: () => ({ value }) })
      const createDirectory = (path) => host('a').run(({ disk }) => disk.makeDirectory(path)).then(() => 'ok', ({ code }) => code)
      ${body}
    } }`,
  )
const recordRun = async (body: string, tape = {}) =>
  recordRegression(await loadScenario(writeScenario(body)), createReplayChoiceSource(tape), 'Why.')
/** Replays `regression` against a later version of its scenario. */
const replayWithScenarioBody = (regression: object, body: string) =>
  checkRegression(writeTempFile('json', JSON.stringify({ ...regression, scenario: writeScenario(body) })))

test('a regression fails before the fix, passes after it, and fails if its situation is not reached', async () => {
  const buggyBody = "reached('the edge'); throw new Error('bug')"
  const regression = await recordRun(buggyBody)

  await expect(replayWithScenarioBody(regression, buggyBody)).rejects.toThrow('regressed: Why.')
  await replayWithScenarioBody(regression, "reached('the edge')")
  await expect(replayWithScenarioBody(regression, '')).rejects.toThrow(/no longer reaches.*the edge.*save it over/s)
})

test('saved values replace the output of a changed generator, and must be requested', async () => {
  const buildBody = (value: string) =>
    `reached(JSON.stringify([choose.from('one', createArbitrary(${value})), choose.listFrom('list', createArbitrary(${value}), 3)]))`
  const regression = await recordRun(buildBody('{ size: 1 }'), { list: [5, 0, 6] })

  expect(regression).toMatchObject({ values: { one: [{ size: 1 }], list: [[{ size: 1 }, { size: 1 }]] } })
  await replayWithScenarioBody(regression, buildBody('{ size: 2 }'))
  await expect(replayWithScenarioBody({ ...regression, situation: [] }, '')).rejects.toThrow(
    /no longer reaches.*one\nlist/s,
  )
})

test.each(['1n', 'new Date(0)', '{ key: undefined }', 'NaN'])('the non-JSON value %s keeps its seed', async (value) => {
  const body = `reached('length ' + choose.listFrom('list', createArbitrary(${value}), 3).length)`
  const regression = await recordRun(body, { list: [5] })

  expect([regression.values, regression.tape]).toEqual([{}, { list: [5] }])
  await replayWithScenarioBody(regression, body)
})

test('a choice is found after its options are reordered, and a new choice gets its first option', async () => {
  const regression = await recordRun("reached(choose.oneOf('colour', ['red', 'blue']))", { colour: [1] })

  await replayWithScenarioBody(
    regression,
    "if (choose.chance('new fault', 0.99)) throw new Error('new'); reached(choose.oneOf('colour', ['red', 'green', 'blue']))",
  )
  await expect(replayWithScenarioBody(regression, "choose.oneOf('colour', ['red', 'green'])")).rejects.toThrow(
    'colour=blue',
  )
})

test.each([
  ['calls on other files', "await createDirectory('/other'); await createDirectory('/another')"],
  ['calls on the same file name', "await createDirectory('/a/data'); await createDirectory('/b/data')"],
])('a disk fault still finds its bug after the code adds %s', async (_, addedCalls) => {
  const buildBody = (setup: string, onError: string) =>
    `host('a').faults.failAnywhere(); ${setup}; if ((await createDirectory('/data')) === 'ENOSPC') { reached('full'); ${onError} }`
  const regression = await recordRun(buildBody('', ''), { 'error at mkdir data on a': [2] })

  expect(regression.faults).toEqual([{ kind: 'ENOSPC', host: 'a', operation: 'mkdir', path: 'data', occurrence: 1 }])
  await replayWithScenarioBody(regression, buildBody(addedCalls, ''))
  await expect(replayWithScenarioBody(regression, buildBody(addedCalls, "throw new Error('bug')"))).rejects.toThrow(
    'regressed',
  )
})

test('a version 1 file replays by position, and asks to be saved again if its situation is not reached', async () => {
  const regression = { schema_version: 1, why: 'Why.', situation: ['size=2'], tape: { size: [2] } }

  await replayWithScenarioBody(regression, "choose.between('size', 0, 9)")
  await expect(replayWithScenarioBody(regression, "choose.between('size', 1, 9)")).rejects.toThrow(
    /size=2.*save it over/s,
  )
})

test.each(['{', '{"schema_version": 3}'])('the error for the content %s names the file', async (text) => {
  const file = writeTempFile('json', text)
  await expect(checkRegression(file)).rejects.toThrow(`${file} is not a valid regression file`)
})
