import { execFileSync } from 'node:child_process'
import { chmodSync, cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { REPOSITORY_ROOT } from './support/build.ts'
import { getHfroutePath, releaseResources } from './support/hfroute.ts'
import { REPO, startSpawnFixture } from './support/spawn-fixture.ts'

const EXAMPLES_DIRECTORY = join(REPOSITORY_ROOT, 'docs/examples')
const exampleNames = readdirSync(EXAMPLES_DIRECTORY).filter((name) => name.endsWith('.ts'))
// The examples are copied into the built package, where `hydraflow-routing` resolves as it does for a user.
const copiedExamplesDirectory = join(getHfroutePath(), '../../../examples')

const MOCK_PROGRAMS = {
  claude: `#!/usr/bin/env node
const { ANTHROPIC_BASE_URL, ANTHROPIC_AUTH_TOKEN, ANTHROPIC_MODEL: model, KEEP_RUNNING } = process.env
const headers = { authorization: 'Bearer ' + ANTHROPIC_AUTH_TOKEN, 'content-type': 'application/json' }
fetch(ANTHROPIC_BASE_URL + '/v1/messages', { method: 'POST', headers, body: JSON.stringify({ model }) })
  .then((response) => response.json())
  .then(({ content }) => console.log(content[0].text))
if (KEEP_RUNNING) setTimeout(() => {}, 60000)`,
  // As in a container, the command receives only `PATH` and the variables named by `--env`.
  docker: `#!/usr/bin/env node
const args = process.argv.slice(2)
const env = Object.fromEntries(['PATH', ...args.flatMap((arg) => arg.split('--env=').slice(1))].map((name) => [name, process.env[name]]))
const [program, ...rest] = args.slice(args.indexOf('my-agent-image') + 1)
require('node:child_process').execFileSync(program, rest, { env, stdio: 'inherit' })`,
}

let fixture: Awaited<ReturnType<typeof startSpawnFixture>>

beforeAll(async () => {
  fixture = await startSpawnFixture()
  cpSync(EXAMPLES_DIRECTORY, copiedExamplesDirectory, { recursive: true })
  mkdirSync(join(fixture.home, 'bin'))
  for (const [name, script] of Object.entries(MOCK_PROGRAMS))
    writeFileSync(join(fixture.home, 'bin', name), script, { mode: 0o755 })
  fixture.env.PATH = `${join(fixture.home, 'bin')}:${fixture.env.PATH}`
  fixture.updateSettings({ gateway_enforcement_canary_repo: REPO })
})
afterAll(releaseResources)

const startExample = (name, env = {}) =>
  fixture.startProcess([process.execPath, join(copiedExamplesDirectory, name), fixture.dataRoot], { env })

test('docs/library.md contains each of its examples verbatim, and every example type-checks', () => {
  const documentation = readFileSync(join(REPOSITORY_ROOT, 'docs/library.md'), 'utf8')
  // The dispatcher examples belong to the simulation guide.
  for (const name of exampleNames.filter((exampleName) => !exampleName.startsWith('dispatcher')))
    expect(documentation).toContain(readFileSync(join(EXAMPLES_DIRECTORY, name), 'utf8'))
  const flags = [
    '--noEmit',
    '--allowImportingTsExtensions',
    '--strict',
    '--skipLibCheck',
    '--module',
    'nodenext',
    '--types',
    'node',
  ]
  execFileSync(join(REPOSITORY_ROOT, 'node_modules/.bin/tsc'), [...flags, ...exampleNames], {
    cwd: copiedExamplesDirectory,
    stdio: 'inherit',
  })
})

test('run-agent streams, is cancelled, and is refused', async () => {
  expect((await startExample('run-agent.ts').finished).stdout).toMatch(
    /^reply from anthropic\nexited 0 model claude-opus-5-6 .* 340 out/,
  )

  const runningAgent = startExample('run-agent.ts', { KEEP_RUNNING: '1' })
  await runningAgent.waitForOutput(/reply from/)
  expect((await runningAgent.stop('SIGINT')).stdout).toContain('cancelled 143')
  expect(await fixture.listLeases()).toEqual([])

  await fixture.applyPolicy({
    id: 'lock',
    match: { repo_ids: [REPO], roles: ['implementer'] },
    action: { provider_lock: 'zai-harness' },
  })
  expect((await startExample('run-agent.ts').finished).stdout).toBe('held by lock: capability-unmapped\n')
})

test('lease-for-container', async () => {
  expect((await startExample('lease-for-container.ts').finished).stdout).toBe('reply from anthropic\n 340\n')
  expect(await fixture.listLeases()).toEqual([])
})

test('explain-route', async () => {
  expect((await startExample('explain-route.ts').finished).stdout).toBe('0 held no-eligible-account\n')
})

test.runIf(process.getuid?.() === 0)(
  "an agent that runs as another user is routed, and cannot access the factory's files",
  async () => {
    chmodSync(fixture.home, 0o755)
    const script = `claude; test -w "$HYDRAFLOW_DATA_ROOT/hfroute.json" || test -r "$HYDRAFLOW_DATA_ROOT/acme-project-x/routing" || echo access denied`
    const setprivArgs = ['setpriv', '--reuid', '65534', '--regid', '65534', '--clear-groups']
    const { stdout } = await fixture.startCommand([
      'run',
      '--provider',
      'gateway',
      '--',
      ...setprivArgs,
      'sh',
      '-c',
      script,
    ]).finished
    expect(stdout).toBe('reply from anthropic\naccess denied\n')
  },
)

test('serve-in-process', async () => {
  fixture.updateSettings({ dashboard_port: 0 })
  const server = startExample('serve-in-process.ts', {
    ...fixture.gatewayEnv,
    GATEWAY_STATE_DIR: join(fixture.home, 'second'),
  })
  const [, gateway, factory] = await server.waitForOutput(/gateway at (\S+), console at (\S+)\n/)
  expect((await fetch(`${gateway}/healthz`)).status).toBe(200)
  expect(await (await fetch(factory)).text()).toContain('<html')
  expect((await server.stop('SIGINT')).code).toBe(0)
})
