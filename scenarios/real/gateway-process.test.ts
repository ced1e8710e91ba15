import { once } from 'node:events'
import { readdirSync, readFileSync, statSync } from 'node:fs'
import { request } from 'node:http'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { buildGatewayEnv, runConcurrently, startProvider, startReplica } from './support/fleet.ts'
import { createTempDirectory, releaseResources, runHfroute, startProgram } from './support/hfroute.ts'

const provider = await startProvider()
afterAll(() => {
  provider.close()
  releaseResources()
})

test('an invalid setting, a port in use and a locked directory each fail startup with a cause and a hint', async () => {
  const env = buildGatewayEnv(provider.url, { GATEWAY_STATE_DIR: createTempDirectory() })
  const first = await startReplica(env)

  for (const [overrides, code, expectedError] of [
    [{ GATEWAY_CONTROL_TOKEN: 'hunter2' }, 2, 'GATEWAY_CONTROL_TOKEN must be 32'],
    [
      { GATEWAY_STATE_DIR: createTempDirectory(), GATEWAY_PORT: new URL(first.url).port },
      2,
      'GATEWAY_PORT (EADDRINUSE)',
    ],
    [{ GATEWAY_STATE_DIR: join(env.GATEWAY_STATE_DIR, 'mint.jsonl', 'hunter2') }, 2, 'GATEWAY_STATE_DIR (ENOTDIR)'],
    [
      { GATEWAY_STATE_DIR: createTempDirectory(), GATEWAY_LEDGER_PATH: createTempDirectory() },
      2,
      'GATEWAY_LEDGER_PATH (EISDIR)',
    ],
    [{}, 1, 'another gateway is using GATEWAY_STATE_DIR'],
  ]) {
    const result = await runHfroute(['gateway'], { env: { ...env, ...overrides } })
    expect(result.stderr).toMatch(/^error: .*\nhint: .*\n$/)
    expect(result.stderr).toContain(expectedError)
    expect(result.stderr).not.toContain('hunter2')
    expect(result.code).toBe(code)
  }
})

test('kill -9 during minting loses no acknowledged key or revoke, and the files are private', async () => {
  const env = buildGatewayEnv(provider.url, { GATEWAY_STATE_DIR: join(createTempDirectory(), 'state') })
  let gateway = await startReplica(env)
  const expected = new Map()

  await runConcurrently(2000, 32, async (index) => {
    if (index === 1000) gateway.child.kill('SIGKILL')
    const { json: key } = await gateway.mintKey(`attempt-${index}`).catch(() => ({}))
    if (!key) return
    if (index % 2 === 0) expected.set(index, [key.token, 200])
    else if (await gateway.revokeKey(key.key_id).catch(() => null)) expected.set(index, [key.token, 401])
  })
  await gateway.finished
  gateway = await startReplica(env)

  expect(expected.size).toBeGreaterThan(900)
  for (const [index, [token, status]] of expected) {
    expect((await gateway.sendMessage(token)).status).toBe(status)
    expect((await gateway.mintKey(`attempt-${index}`)).json.credential_state).toBe('withheld-replay')
  }
  for (const name of ['.', ...readdirSync(env.GATEWAY_STATE_DIR)]) {
    expect(statSync(join(env.GATEWAY_STATE_DIR, name)).mode & 0o077).toBe(0)
  }
})

test('SIGTERM lets a stream finish, aborts one that exceeds the drain deadline, and logs only JSON', async () => {
  const env = buildGatewayEnv(provider.url, { GATEWAY_STATE_DIR: createTempDirectory(), GATEWAY_DRAIN_SECONDS: '3' })
  const gateway = await startReplica(env)
  const { json: key } = await gateway.mintKey('streamer')
  const streams = await Promise.all([gateway.openStream(key.token, 1000), gateway.openStream(key.token, 20_000)])

  const { code, stderr } = await gateway.stop('SIGTERM')

  expect(await Promise.all(streams.map(({ isComplete }) => isComplete))).toEqual([true, false])
  expect(code).toBe(0)
  const lines = stderr.trimEnd().split('\n')
  expect(lines.map((line) => JSON.parse(line)).at(-1)).toMatchObject({ level: 'info', msg: 'gateway stopped' })
  const { json: spend } = await (await startReplica(env)).getPath('/control/v2/spend')
  expect(spend.total).toMatchObject({ requests: 2, unpriced: 1 })
})

test('SIGTERM does not truncate a response that is written but not yet read', async () => {
  const gateway = await startReplica(buildGatewayEnv(provider.url))
  const longName = '한'.repeat(256)
  await runConcurrently(6000, 32, (index) =>
    gateway.mintKey(`attempt-${index}`, { principal_id: longName, spawn_id: longName }),
  )
  const headers = { authorization: `Bearer ${buildGatewayEnv('').GATEWAY_CONTROL_TOKEN}` }
  const [response] = await once(
    request(`${gateway.url}/control/v2/routes/active?limit=6000`, { headers }).end(),
    'response',
  )

  gateway.child.kill('SIGTERM')
  await gateway.waitForOutput(/gateway stopping/)

  expect(JSON.parse(Buffer.concat(await response.toArray())).leases).toHaveLength(6000)
  expect((await gateway.finished).code).toBe(0)
})

test('the examples in docs/gateway-http.md mint two keys, revoke one and drain an account', async () => {
  const env = { ...buildGatewayEnv(provider.url), GATEWAY_OPERATOR_TOKEN: `hfop_${'o'.repeat(43)}` }
  const gateway = await startReplica(env)
  const documentation = readFileSync(new URL('../../docs/gateway-http.md', import.meta.url), 'utf8')
  const responses = []

  for (const [, script] of documentation.matchAll(/```sh\n([^`]+)```/g)) {
    const shell = startProgram(['sh', '-c', script], {
      env: { ...env, GATEWAY: gateway.url, KEY_ID: responses[0]?.key_id },
    })
    responses.push(JSON.parse((await shell.finished).stdout))
  }

  expect(responses).toMatchObject([
    { credential_state: 'issued' },
    { token: expect.any(String) },
    { revoked: true },
    { state: 'draining', revision: 1 },
  ])
})
