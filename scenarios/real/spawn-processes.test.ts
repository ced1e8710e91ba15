import { execFileSync, spawnSync } from 'node:child_process'
import { chmodSync, chownSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest'
import { createFactory } from '../../src/index.ts'
import { createTempDirectory, releaseResources } from './support/hfroute.ts'
import { isAlive, REPO, startSpawnFixture } from './support/spawn-fixture.ts'

let fixture: Awaited<ReturnType<typeof startSpawnFixture>>

beforeAll(async () => {
  fixture = await startSpawnFixture()
  fixture.updateSettings({ gateway_enforcement_canary_repo: REPO, role_providers: { agent: 'gateway' } })
})
afterAll(releaseResources)
afterEach(async () => expect(await fixture.listLeases()).toEqual([]))

const POLL_OPTIONS = { timeout: 15_000 }
const startShell = (script, flags = [], options = {}) =>
  fixture.startCommand(['run', ...flags, '--', 'sh', '-c', script], options)

// Starts three descendants: a background job, a daemon with a new session and an empty environment, and a process that
// ignores SIGTERM.
const DESCENDANTS_SCRIPT = `sleep 120 & a=$!; b=$(setsid env -i sleep 120 >/dev/null 2>&1 & echo $!)
c=$( (trap '' TERM; exec sleep 120) >/dev/null 2>&1 & echo $!); echo "pids $$ $a $b $c."`
const waitForPids = async (started) => (await started.waitForOutput(/pids ([\d ]+)\./))[1].split(' ').map(Number)

test("in a pipe, input, output and the exit code are the child's, and the receipt is on stderr", async () => {
  const input = `${'한🙂'.repeat(200_000)}\n`
  const result = await startShell('cat; echo trouble >&2; exit 7', [], { input }).finished
  expect(result.code).toBe(7)
  expect(result.stdout === input).toBe(true)
  expect(result.stderr).toMatch(
    /^trouble\nhfroute: model claude-opus-5-6 \| account legacy-anthropic .* cost \$0.0000\n$/,
  )
})

test('the child gets the same environment on every run, except for its key', async () => {
  const readChildEnv = async () =>
    (await fixture.startCommand(['run', '--', 'env']).finished).stdout.replace(/hfgw_\S+/, 'KEY')
  const first = await readChildEnv()
  expect(first).toContain('ANTHROPIC_AUTH_TOKEN=KEY\n')
  expect(await readChildEnv()).toBe(first)
})

test('the compile cache is used only in a directory that no other user can write', async () => {
  async function isCacheWritten(prepareDirectory) {
    const TMPDIR = createTempDirectory()
    const directory = join(TMPDIR, `hfroute-compile-cache-${process.geteuid()}`)
    prepareDirectory(directory)
    expect((await startShell('true', [], { env: { TMPDIR } }).finished).code).toBe(0)
    expect(readdirSync(TMPDIR)).toHaveLength(1)
    return readdirSync(directory).length > 0
  }
  const createThen = (modify) => (directory) => modify(mkdirSync(directory, { mode: 0o700, recursive: true }))
  expect(await isCacheWritten(() => {})).toBe(true)
  expect(await isCacheWritten((directory) => symlinkSync(createTempDirectory(), directory))).toBe(false)
  expect(await isCacheWritten(createThen((directory) => chmodSync(directory, 0o777)))).toBe(false)
  if (process.geteuid() === 0)
    expect(await isCacheWritten(createThen((directory) => chownSync(directory, 65534, 65534)))).toBe(false)
})

test('a program that is missing, or not executable, is named in the error', async () => {
  const missing = await fixture.startCommand(['run', '--', 'no-such-agent']).finished
  expect(missing).toMatchObject({ code: 127, stderr: expect.stringMatching(/^error: .*no-such-agent.*\nhint: .*\n$/) })
  writeFileSync(join(fixture.project, 'plain'), '')
  expect((await fixture.startCommand(['run', '--', './plain']).finished).code).toBe(126)
})

test('a usage error exits 2, and a rejection 125 in every invocation mode', async () => {
  for (const flags of [
    ['--timeout', '0'],
    ['--repo', 'acme/other'],
    ['--one-shot', '--director'],
  ])
    expect((await startShell('echo ran', flags).finished).code).toBe(2)
  for (const modeFlags of [[], ['--one-shot'], ['--director', '--provider', 'gateway']])
    expect(await startShell('echo ran', [...modeFlags, '--timeout', '86400']).finished).toMatchObject({
      code: 125,
      stdout: '',
    })
})

describe('no child outlives its spawn', () => {
  test.each([
    ['a clean exit', 'exit 0', [], null, 0],
    ['a timeout', 'wait', ['--timeout', '2'], null, 124],
    ['a timeout that the child ignores', `trap '' TERM; while :; do sleep 1; done`, ['--timeout', '2'], null, 124],
    ['Ctrl-C', 'sleep 120', [], 'SIGINT', 130],
    ['SIGTERM', 'wait', [], 'SIGTERM', 143],
    ['SIGHUP', 'wait', [], 'SIGHUP', 129],
  ])('%s', async (_name, finalCommand, flags, signal, code) => {
    const started = startShell(`${DESCENDANTS_SCRIPT}; ${finalCommand}`, flags)
    const pids = await waitForPids(started)
    if (signal) expect(pids.filter(isAlive)).toEqual(pids)
    if (signal) started.child.kill(signal)
    expect((await started.finished).code).toBe(code)
    expect(pids.filter(isAlive)).toEqual([])
  })
})

test("after kill -9 the children exit, and the key expires at its TTL; another spawn's children keep running", async () => {
  const [killedSpawn, otherSpawn] = [
    startShell(`${DESCENDANTS_SCRIPT}; wait`, ['--timeout', '100']),
    startShell(`${DESCENDANTS_SCRIPT}; wait`),
  ]
  const [killedPids, otherPids] = [await waitForPids(killedSpawn), await waitForPids(otherSpawn)]
  killedSpawn.child.kill('SIGKILL')
  await expect.poll(() => killedPids.filter(isAlive), POLL_OPTIONS).toEqual([])
  expect(otherPids.filter(isAlive)).toEqual(otherPids)
  otherSpawn.child.kill()
  await otherSpawn.finished

  const [lease, ...others] = await fixture.listLeases()
  expect([Date.parse(lease.expires_at) - Date.parse(lease.issued_at), others]).toEqual([3_660_000, []])
  const headers = { authorization: `Bearer ${fixture.env.HYDRAFLOW_GATEWAY_CONTROL_TOKEN}` }
  await fetch(`${fixture.urls.gateway}/control/v1/keys/${lease.key_id}`, { method: 'DELETE', headers })
})

test.each([
  ['cannot be tagged', ['prlimit', '--locks=1000:1000']],
  ['remove their tag', []],
])("where descendants %s, the child's process group is still terminated", async (_name, commandPrefix) => {
  const script = `prlimit --locks=5: sh -c 'sleep 120 & echo "pids $!."'`
  const started = fixture.startProcess([...commandPrefix, ...fixture.hfrouteArgv, 'run', '--', 'sh', '-c', script])
  const pids = await waitForPids(started)
  expect([(await started.finished).code, pids.filter(isAlive)]).toEqual([0, []])
})

test('50 concurrent runs on one data root leave 50 records on a chain that verifies', async () => {
  const getShadowReport = async () => JSON.parse((await fixture.startCommand(['shadow', '--json']).finished).stdout)
  const initialReport = await getShadowReport()
  const runs = await Promise.all(Array.from({ length: 50 }, (_, index) => startShell(`echo ${index}`).finished))
  expect(runs.map(({ code, stdout, stderr }) => [code, stdout, stderr.includes('warning')])).toEqual(
    runs.map((_, index) => [0, `${index}\n`, false]),
  )
  expect(await getShadowReport()).toMatchObject({
    total: initialReport.total + 50,
    chain: { verified: true, torn: false },
  })
})

describe('as a library', () => {
  const createTestFactory = () => createFactory({ dataRoot: fixture.dataRoot, env: fixture.env })

  test('a slow listener gets all of the output, in order and without splitting characters', async () => {
    const input = '한🙂'.repeat(100_000)
    let receivedText = ''
    const handleStdout = async (text) => {
      await new Promise((resolve) => setTimeout(resolve, 20))
      receivedText += text
    }
    expect(await createTestFactory().run({ argv: ['cat'], input, onStdout: handleStdout })).toMatchObject({
      exitCode: 0,
      stdout: '',
    })
    expect(receivedText === input).toBe(true)
  })

  test('a listener that throws terminates the child, and the call rejects with its error', async () => {
    let pid = 0
    const handleStdout = (text) => {
      pid = Number(text)
      throw new Error('listener broke')
    }
    await expect(
      createTestFactory().run({ argv: ['sh', '-c', 'echo $$; exec sleep 120'], onStdout: handleStdout }),
    ).rejects.toThrow('listener broke')
    expect(isAlive(pid)).toBe(false)
  })

  test('unbounded output is stopped at the limit, and unread input is not an error', async () => {
    const result = await createTestFactory().run({ argv: ['yes'], input: 'x'.repeat(1_000_000) })
    expect(result.ending).toBe('output-limit')
    expect(result.stdout.length).toBeLessThanOrEqual(64 * 1024 * 1024)
  })

  test('a missing working directory rejects the spawn', async () => {
    await expect(createTestFactory().run({ argv: ['true'], cwd: join(fixture.home, 'gone') })).rejects.toMatchObject({
      stage: 'launch',
    })
  })
})

describe.skipIf(spawnSync('tmux', ['-V']).status !== 0)('at a terminal', () => {
  const runTmux = (...args) =>
    execFileSync('tmux', ['-S', join(fixture.home, 'tmux'), ...args], {
      env: { ...fixture.env, TERM: 'xterm' },
      encoding: 'utf8',
    })
  const waitForText = (pattern) => expect.poll(() => runTmux('capture-pane', '-pJ'), POLL_OPTIONS).toMatch(pattern)
  const typeLine = (line) => runTmux('send-keys', line, 'Enter')

  beforeAll(() => void runTmux('new-session', '-d', '-x', '200', '-y', '100', '-c', fixture.project, 'bash --norc'))
  afterAll(() => void runTmux('kill-server'))

  test('the child reads terminal input, receives SIGINT once per Ctrl-C, and can be stopped and resumed', async () => {
    const agentSource = `let signalCount = 0
      process.on('SIGINT', () => console.log('interrupt', ++signalCount))
      require('fs').closeSync(require('fs').openSync('/dev/tty', 'r'))
      process.stdin.on('data', (line) => { console.log('read', String(line).trim(), 'after', signalCount); process.exit(4) })
      console.log('ready on a tty:', process.stdin.isTTY)`
    writeFileSync(join(fixture.project, 'agent.cjs'), agentSource)
    typeLine(`${fixture.hfrouteArgv.join(' ')} run -- node agent.cjs`)
    await waitForText('ready on a tty: true')
    runTmux('send-keys', 'C-c')
    await waitForText('interrupt 1')
    runTmux('send-keys', 'C-z')
    await waitForText('Stopped')
    typeLine('fg; echo "code $?"')
    await waitForText(/agent.cjs\n+$/)
    typeLine('hello')
    await waitForText(/read hello after 1\nhfroute: model .*\ncode 4/)
  })

  test('Ctrl-C terminates the child, its descendants and the enclosing shell loop', async () => {
    writeFileSync(join(fixture.project, 'descendants.sh'), `${DESCENDANTS_SCRIPT} | tee pids; sleep 120`)
    typeLine(`clear; for i in 1 2; do ${fixture.hfrouteArgv.join(' ')} run -- sh descendants.sh; done`)
    await waitForText(/pids [\d ]+\./)
    const pids = readFileSync(join(fixture.project, 'pids'), 'utf8').match(/\d+/g).map(Number)
    runTmux('send-keys', 'C-c')
    await waitForText('hfroute: model')
    typeLine('echo "code $?"')
    await waitForText('code 130')
    expect(pids.filter(isAlive)).toEqual([])
  })
})

test('doctor and disarm report the half-rolled-back state with a hint', async () => {
  expect((await fixture.startCommand(['doctor']).finished).code).toBe(0)
  await fixture.restartGateway({ GATEWAY_GOVERNED_REPOS: REPO })
  const expectedMessage = /half rolled back[\s\S]*GATEWAY_GOVERNED_REPOS/
  expect(await fixture.startCommand(['canary', 'disarm']).finished).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(expectedMessage),
  })
  expect(await fixture.startCommand(['doctor']).finished).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(expectedMessage),
  })
  expect(await startShell('echo ran').finished).toMatchObject({
    code: 125,
    stderr: expect.stringContaining('governed-repo-requires-v2'),
  })

  expect((await fixture.startCommand(['canary', 'arm', 'acme-project-x']).finished).code).toBe(2)
  await fixture.startCommand(['canary', 'arm', REPO]).finished
  expect(JSON.parse((await fixture.startCommand(['canary', 'status', '--json']).finished).stdout).repos).toMatchObject([
    { state: 'governed' },
  ])
  expect((await startShell('echo ran').finished).stdout).toBe('ran\n')
})
