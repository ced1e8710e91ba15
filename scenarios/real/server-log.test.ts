import { readFileSync, truncateSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, onTestFinished, test } from 'vitest'
import { buildGatewayEnv, createGatewayClient, startProvider } from './support/fleet.ts'
import { createTempDirectory, getHfroutePath, releaseResources, startProgram } from './support/hfroute.ts'
import { findFreePort } from './support/postgres.ts'
import { waitUntil } from './support/wait.ts'

afterAll(releaseResources)

/** Starts `hfroute command` after the shell command `setup`, with stdout and stderr appended to `logPath`. */
const startWithLogFile = (command, logPath, env, setup = ':') =>
  startProgram(['sh', '-c', `${setup}; exec "$@" >>"$0" 2>&1`, logPath, process.execPath, getHfroutePath(), command], {
    env,
  })

async function startGatewayWithLogFile(logPath, setup) {
  const provider = await startProvider()
  onTestFinished(provider.close)
  const [port, stateDir] = [await findFreePort(), createTempDirectory()]
  const env = buildGatewayEnv(provider.url, { GATEWAY_PORT: `${port}`, GATEWAY_STATE_DIR: stateDir })
  const running = startWithLogFile('gateway', logPath, env, setup)
  const client = createGatewayClient(`http://127.0.0.1:${port}`)
  await waitUntil(() => client.getPath('/healthz'))
  return { ...running, ...client, stateDir }
}

test('a gateway whose stderr is on a full disk serves and records requests, and stops cleanly', async () => {
  const gateway = await startGatewayWithLogFile('/dev/full')

  for (let index = 0; index < 20; index++) {
    const { json: key } = await gateway.mintKey(`attempt-${index}`)
    expect((await gateway.sendMessage(key.token)).status).toBe(200)
  }

  expect((await gateway.getPath('/metrics')).text).toMatch(/^hfroute_log_lines_dropped_total [1-9]/m)
  expect((await gateway.stop()).code).toBe(0)
  expect(readFileSync(join(gateway.stateDir, 'requests.jsonl'), 'utf8').trim().split('\n')).toHaveLength(20)
})

test('once stderr can be written again, the log says how many lines were dropped', async () => {
  const logPath = join(createTempDirectory(), 'gateway.log')
  // `ulimit -f` counts 512-byte blocks. The file starts at that limit.
  writeFileSync(logPath, Buffer.alloc(512 * 1024))
  const gateway = await startGatewayWithLogFile(logPath, 'ulimit -f 1024')
  await gateway.mintKey('dropped')
  await gateway.getPath('/healthz')

  truncateSync(logPath)
  await gateway.mintKey('logged')

  await waitUntil(() => expect(readFileSync(logPath, 'utf8')).toMatch(/"logged".*"dropped_line_count":[1-9]/s))
})

test('a factory whose stdout and stderr are on a full disk serves, and stops cleanly', async () => {
  const [port, dataRoot] = [await findFreePort(), createTempDirectory()]
  writeFileSync(join(dataRoot, 'hfroute.json'), JSON.stringify({ repos: { 'acme/api': {} }, dashboard_port: port }))
  const factory = startWithLogFile('factory', '/dev/full', { HYDRAFLOW_DATA_ROOT: dataRoot })

  await waitUntil(async () => expect((await fetch(`http://127.0.0.1:${port}/api/gateway/policies`)).status).toBe(200))

  expect((await factory.stop()).code).toBe(0)
})
