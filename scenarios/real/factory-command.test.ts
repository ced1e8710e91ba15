import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { createTempDirectory, releaseResources, runHfroute, startProgram, startServer } from './support/hfroute.ts'

afterAll(releaseResources)

// Without a control token, the factory never connects to a gateway.
function createFactoryEnv(settings) {
  const dataRoot = createTempDirectory()
  writeFileSync(join(dataRoot, 'hfroute.json'), JSON.stringify({ repos: { 'acme/project-x': {} }, ...settings }))
  return { HYDRAFLOW_DATA_ROOT: dataRoot }
}

test('the example in docs/factory-http.md works, the console is served, and SIGTERM exits 0', async () => {
  const documentation = readFileSync(new URL('../../docs/factory-http.md', import.meta.url), 'utf8')
  const [, example] = /```sh\n(.*?)```/s.exec(documentation)
  const env = { ...createFactoryEnv({ dashboard_port: 0 }), HYDRAFLOW_OPERATOR_TOKEN: 'a-token-for-this-test' }
  const factory = await startServer('factory', { env })

  const script = example.replaceAll('curl ', 'curl --silent --fail-with-body -w "\\n" ')
  const { code, stdout } = await startProgram(['sh', '-ec', script], { env: { ...env, FACTORY: factory.url } }).finished

  expect(code, stdout).toBe(0)
  const [saved, matrix, history, canary] = stdout
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line))
  expect(saved.revision).toBe(1)
  expect(matrix.cells.filter(({ state }) => state === 'managed')).toHaveLength(2)
  expect(history).toMatchObject({ verified: true, record_count: 1 })
  expect(canary.state).toBe('armed')
  expect(await (await fetch(factory.url)).text()).toMatch(/<script type="module"/)
  expect(await factory.stop()).toMatchObject({ code: 0, signal: null })
})

test('the factory reports read-only mode and a port that is in use', async () => {
  const factory = await startServer('factory', { env: createFactoryEnv({ dashboard_port: 0 }) })
  await factory.waitForOutput(/read-only\nhint: export HYDRAFLOW_OPERATOR_TOKEN/)

  const second = await runHfroute(['factory'], {
    env: createFactoryEnv({ dashboard_port: Number(new URL(factory.url).port) }),
  })

  expect(second).toMatchObject({ code: 2, stderr: expect.stringMatching(/EADDRINUSE.*\nhint: .*dashboard_port/) })
})
