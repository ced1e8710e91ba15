import { execFileSync } from 'node:child_process'
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { connect, createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as setModuleTimeout } from 'node:timers'
import { scheduler, setTimeout as sleep, setInterval as yieldAtInterval } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { loadScenario } from './catalog.ts'
import { runSeed } from './explore/plan.ts'
import { catchCrash, check } from './index.ts'
import { describeRun } from './report/failure.ts'

const runInWorld = async (run, seed = 1) => (await runSeed({ guarantee: '', run }, seed)).run
const expectPass = async (run, seed = 1) => expect((await runInWorld(run, seed)).violation).toBeNull()

function createTempDirectory() {
  const directory = mkdtempSync(join(tmpdir(), 'hfroute-isolation-'))
  onTestFinished(() => rmSync(directory, { recursive: true }))
  return directory
}

test.each([
  ['fs.writeFileSync', (path) => writeFileSync(path, 'x')],
  ['fs.promises.writeFile', (path) => writeFile(path, 'x')],
  ['child_process.execFileSync', (path) => execFileSync('touch', [path])],
  ['net.Server.listen', (path) => createServer().listen(path)],
])('%s fails the run and creates no file, even if the program catches the error', async (name, createFile) => {
  const path = join(createTempDirectory(), 'created')

  const { violation } = await runInWorld(({ host }) =>
    host('a')
      .run(async () => createFile(path))
      .catch(() => {}),
  )

  expect(violation).toMatchObject({ kind: 'escape', name })
  expect(existsSync(path)).toBe(false)
})

test.each([
  ['connect', (port) => connect(port, '127.0.0.1')],
  ['fetch', (port) => fetch(`http://127.0.0.1:${port}`)],
])('%s fails the run and opens no connection', async (_, openConnection) => {
  let connectionCount = 0
  await using server = createServer((socket) => socket.destroy(void connectionCount++))
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve))

  const { violation } = await runInWorld(async () => openConnection(server.address().port))

  await sleep(50)
  expect([violation?.kind, connectionCount]).toEqual(['escape', 0])
})

const WAITS = [
  ['setTimeout', () => new Promise((resolve) => setTimeout(resolve, 60_000))],
  ['node:timers', () => new Promise((resolve) => setModuleTimeout(resolve, 60_000))],
  ['timers/promises setTimeout', () => sleep(60_000)],
  ['timers/promises setInterval', () => yieldAtInterval(60_000).next()],
  ['scheduler.wait', () => scheduler.wait(60_000)],
  ['AbortSignal.timeout', () => sleep(1e9, null, { signal: AbortSignal.timeout(60_000) }).catch(() => {})],
]

test.each(WAITS)('%s runs in virtual time, and never fires in a killed process', (_, waitOneMinute) =>
  expectPass(async (world) => {
    const firedHosts = []
    const runOnHost = (name) =>
      catchCrash(world.host(name).run(() => waitOneMinute().then(() => firedHosts.push([name, world.elapsedMs()]))))
    const results = Promise.all(['killed', 'alive'].map(runOnHost))
    world.host('killed').kill()
    await results
    await world.sleep(60_000)
    expect(firedHosts).toEqual([['alive', 60_000]])
  }),
)

test("Date follows the clock of the process's own host", () =>
  expectPass(async ({ host }) => {
    host('ahead').jumpClock(3_600_000)
    const getOffsetsMs = async (name) => {
      const startMs = Date.now()
      return host(name).run(async () => [
        Date.now() - startMs,
        Date.parse(new Date().toISOString()) - startMs,
        new Date(5).getTime(),
      ])
    }
    expect(await getOffsetsMs('ahead')).toEqual([3_600_000, 3_600_000, 5])
    expect(await getOffsetsMs('other')).toEqual([0, 0, 5])
  }))

test('Math.random follows the seed, and differs between processes', async () => {
  const drawNumbers = async (seed) => {
    const numbers = []
    await expectPass(async ({ host }) => {
      numbers.push(Math.random())
      for (const name of ['a', 'a']) numbers.push(await host(name).run(async () => Math.random()))
    }, seed)
    return numbers
  }
  const [first, repeated, other] = [await drawNumbers(1), await drawNumbers(1), await drawNumbers(2)]
  expect(repeated).toEqual(first)
  expect(new Set([...first, ...other]).size).toBe(6)
})

test('an agent dies with the process that started it', () =>
  expectPass(async ({ factory, agents, until }) => {
    agents.behave(() => new Promise(() => {}))
    await catchCrash(
      factory.withSpawner(async (spawner, process) => {
        void spawner.run({ argv: ['claude'], role: 'implementer' })
        await until(() => agents.launched.length > 0)
        process.kill()
      }),
    )
    expect(agents.launched[0].exit).toEqual({ code: null, signal: 'SIGKILL' })
  }))

test('a timeline tells processes apart, and marks the fault and the request that broke an invariant', async () => {
  const run = await runInWorld(async ({ gateway, client, note }) => {
    await gateway.boundKey()
    gateway.kill()
    for (let index = 0; index < 100; index++) note('unrelated')
    await gateway.start()
    await client('gateway').send({ url: 'http://anthropic.test/v1/messages', body: {} })
  })

  const markedLines = describeRun(run).filter((line) => /^[!✗]/.test(line))

  expect(markedLines).toEqual([
    expect.stringMatching(/^! .* gateway\[1\] +killed$/),
    expect.stringMatching(/^✗ .* gateway\[3\] → anthropic.test +POST \/v1\/messages \(#2\)$/),
    expect.stringMatching(/^✗ .* violation: .* \(#2\)$/),
  ])
})

test("the guide's dispatcher fails its scenario, and passes with the guide's fix", async () => {
  const readDocument = (path) => readFileSync(new URL(`../docs/${path}`, import.meta.url), 'utf8')
  const guide = readDocument('guides/simulate-your-orchestrator.md')
  const [removed, added] = [/^-( {4}.*\n)/gm, /^\+( {4}.*\n)/gm].map((pattern) =>
    Array.from(guide.matchAll(pattern), ([, line]) => line).join(''),
  )
  const checkExample = async (editSource) => {
    const directory = createTempDirectory()
    for (const name of ['dispatcher.ts', 'dispatcher-scenario.ts']) {
      const source = editSource(readDocument(`examples/${name}`))
        .replace("'hydraflow-routing'", `'${join(import.meta.dirname, '../src/index.ts')}'`)
        .replace("'hydraflow-routing/world'", `'${join(import.meta.dirname, 'index.ts')}'`)
      writeFileSync(join(directory, name), source)
    }
    return check(await loadScenario(join(directory, 'dispatcher-scenario.ts')), { seeds: 15 })
  }

  await expect(checkExample((source) => source)).rejects.toThrow('issue 7 got more than one agent')
  expect(await checkExample((source) => source.replace(removed, added))).toMatchObject({ ok: true })
})
