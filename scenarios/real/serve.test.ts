import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { REPOSITORY_ROOT } from './support/build.ts'
import { createTempDirectory, getHfroutePath, releaseResources, startProgram } from './support/hfroute.ts'
import { startMockProviders } from './support/spawn-fixture.ts'

// Sends one request for the model in `--model`, on the API that its environment selects.
const AGENT_SOURCE = `const { OPENAI_BASE_URL, OPENAI_API_KEY, ANTHROPIC_BASE_URL, ANTHROPIC_AUTH_TOKEN } = process.env
  const url = OPENAI_BASE_URL ? OPENAI_BASE_URL + '/chat/completions' : ANTHROPIC_BASE_URL + '/v1/messages'
  const headers = { authorization: 'Bearer ' + (OPENAI_API_KEY ?? ANTHROPIC_AUTH_TOKEN), 'content-type': 'application/json' }
  const response = await fetch(url, { method: 'POST', headers, body: JSON.stringify({ model: process.argv.at(-1) }) })
  process.exitCode = response.ok ? 0 : 1`

const home = createTempDirectory()
const logPath = join(home, 'requests.jsonl')
let providers: Awaited<ReturnType<typeof startMockProviders>>
let tokens: Record<string, string>

// The servers use their default ports, in the providers' loopback-only namespace.
const startCommand = (args: string[], env = {}) =>
  startProgram([...providers.commandPrefix, process.execPath, getHfroutePath(), ...args], {
    cwd: home,
    env: { HOME: home, ...tokens, ...env },
  })
const runCommand = (commandLine: string, env = {}) => startCommand(commandLine.split(' '), env).finished

async function sendRequest(model: string) {
  writeFileSync(logPath, '')
  const result = await runCommand(`run --provider gateway -- ${process.execPath} agent.mjs --model ${model}`)
  expect(result.code, result.stderr).toBe(0)
  const { url, credential } = JSON.parse(readFileSync(logPath, 'utf8'))
  return `${url} ${credential}`
}

beforeAll(async () => {
  providers = await startMockProviders(logPath, true)
  writeFileSync(join(home, 'agent.mjs'), AGENT_SOURCE)
  tokens = JSON.parse((await runCommand('init git@github.com:Acme/Project-X.git --json')).stdout).env
})
afterAll(releaseResources)

test('serve names what is missing, and exits', async () => {
  expect(await runCommand('serve')).toMatchObject({ code: 2, stderr: expect.stringContaining('hfroute account add') })
  await runCommand(`account add anthropic --api-key-env MAIN_KEY --base-url ${providers.urls.anthropic}`)
  expect(await runCommand('serve')).toMatchObject({ code: 2, stderr: expect.stringContaining('MAIN_KEY is not set') })
  const mismatch = await runCommand('serve', { MAIN_KEY: 'main-key', GATEWAY_OPERATOR_TOKEN: 'x'.repeat(40) })
  expect(mismatch).toMatchObject({ code: 2, stderr: expect.stringContaining('HYDRAFLOW_OPERATOR_TOKEN differ') })
  // The factory cannot listen, because the gateway has taken its port.
  const portConflict = await runCommand('serve', { MAIN_KEY: 'main-key', GATEWAY_PORT: '5555' })
  expect(portConflict).toMatchObject({ code: 2, stderr: expect.stringContaining('EADDRINUSE') })
})

test('account add never stores or prints a pasted key', async () => {
  for (const key of [`sk-ant-api03-${'a'.repeat(30)}`, 'a1b2c3d4e5f6.G7h8']) {
    const { code, stdout, stderr } = await runCommand(`account add other --provider anthropic --api-key-env ${key}`)
    expect(code).toBe(2)
    expect(stdout + stderr + readFileSync(join(home, '.hydraflow/accounts.yaml'), 'utf8')).not.toContain(key)
  }
})

test('account add warns of a missing key file, an unknown repository and a base URL without its path', async () => {
  const root = `--data-root ${createTempDirectory()}`
  await runCommand(`init acme/api ${root}`)
  const { code, stderr } = await runCommand(
    `account add openai --api-key-file pasted.key --repo acme/apo,acme/* --base-url http://127.0.0.1:9 ${root}`,
  )
  expect([code, stderr.match(/(?<=^warning: )--\S+/gm)]).toEqual([0, ['--repo', '--api-key-file', '--base-url']])
  expect(stderr).not.toContain('pasted')
})

test("one process serves the guide's compatible providers, a reload and the account commands", async () => {
  const guide = readFileSync(join(REPOSITORY_ROOT, 'docs/guides/run-other-agents.md'), 'utf8')
  const entries = /```yaml\naccounts:\n(.*?)```/s.exec(guide)[1].replace(/https?:\/\/[^/]+/g, providers.urls.openai)
  writeFileSync(join(home, '.hydraflow/accounts.yaml'), entries, { flag: 'a' })
  const keys = { MAIN_KEY: 'main-key', ZAI_API_KEY: 'zai-key', VLLM_API_KEY: 'none', OPENROUTER_API_KEY: 'router-key' }
  const server = startCommand(['serve'], { ...keys, GATEWAY_CONTROL_TOKEN: '', GATEWAY_OPERATOR_TOKEN: '' })
  await server.waitForOutput(/console listening on http:\/\/127.0.0.1:5555/)

  expect(await sendRequest('glm-5.3')).toBe('/api/paas/v4/chat/completions Bearer zai-key')
  expect(await sendRequest('Qwen/Qwen3-32B')).toBe('/v1/chat/completions Bearer none')
  expect(await sendRequest('moonshotai/kimi-k2')).toBe('/api/v1/chat/completions Bearer router-key')

  writeFileSync(join(home, 'backup.key'), 'backup-key\n')
  const addition = await runCommand(
    `account add backup --provider anthropic --api-key-file backup.key --base-url ${providers.urls.anthropic}`,
  )
  expect(addition.stdout).toContain('It serves claude-* after anthropic')
  expect((await runCommand('doctor')).stdout).toMatch(/warn +accounts file +the gateway lacks backup/)
  server.child.kill('SIGHUP')
  await server.waitForOutput(/gateway reloaded/)

  expect((await runCommand('account drain anthropic')).stdout).toContain('anthropic is draining')
  expect(await sendRequest('claude-haiku-5-5')).toBe('/v1/messages backup-key')
  expect((await runCommand('account list')).stdout).toMatch(
    /^anthropic +anthropic +draining.*^backup +anthropic +enabled +healthy/ms,
  )
  expect(await runCommand('account disable bakup')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('mean backup'),
  })

  // An operator must be able to act on an account while the factory's file is invalid.
  writeFileSync(join(home, '.hydraflow/accounts.yaml'), 'accounts:\n')
  expect((await runCommand('account enable anthropic')).code).toBe(0)
  expect((await server.stop('SIGINT')).code).toBe(0)
})
