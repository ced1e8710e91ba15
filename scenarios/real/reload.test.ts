import { renameSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, test, vi } from 'vitest'
import { createTempDirectory, releaseResources } from './support/hfroute.ts'
import { createLatch, createStreamingHandler, EVENTS, startGateway, startProvider } from './support/proxy-fixture.ts'

afterAll(releaseResources)

/** Starts a gateway whose one account has a key file, and `streamCount` streams that stay open until `finishStreams`. */
async function startWithOpenStreams(streamCount: number) {
  const latch = createLatch()
  const receivedKeys = []
  const providerUrl = await startProvider(
    createStreamingHandler(async ({ headers }) => {
      if (receivedKeys.push(headers['x-api-key']) <= streamCount) await latch.opened
    }),
  )
  const directory = createTempDirectory()
  const [accountsPath, keyPath] = [join(directory, 'accounts.yaml'), join(directory, 'main.key')]
  writeFileSync(
    accountsPath,
    `accounts: [{id: main, provider: anthropic, api_key_file: main.key, base_url: "${providerUrl}"}]`,
  )
  writeFileSync(keyPath, 'old-key\n')
  const gateway = await startGateway('', { GATEWAY_ANTHROPIC_API_KEY: '', GATEWAY_ACCOUNTS_FILE: accountsPath })
  const streams = await Promise.all(Array.from({ length: streamCount }, () => gateway.sendMessage()))
  return { gateway, streams, receivedKeys, accountsPath, keyPath, finishStreams: latch.open }
}

test('a key is rotated under 100 open streams with no failed request or mint', async () => {
  const { gateway, streams, receivedKeys, accountsPath, keyPath, finishStreams } = await startWithOpenStreams(100)
  const bodies = []
  let isRotating = true
  const traffic = Promise.all(
    [0, 1, 2, 3].map(async (worker) => {
      for (let index = 0; isRotating && index < 2000; index++) {
        const token = await gateway.mintKey(`worker-${worker}-${index}`)
        bodies.push(await (await gateway.sendMessage(undefined, token ?? 'no-key-was-issued')).text())
      }
    }),
  )
  const waitForRequests = (count: number) => {
    const expectedCount = bodies.length + count
    return vi.waitUntil(() => bodies.length >= expectedCount, { timeout: 30_000 })
  }

  await waitForRequests(10)
  writeFileSync(`${keyPath}.new`, 'new-key\r\n')
  renameSync(`${keyPath}.new`, keyPath)
  gateway.child.kill('SIGHUP')
  await gateway.waitForOutput(/"error_count":0.*gateway reloaded/)
  await waitForRequests(4)
  const firstIndexAfterReload = receivedKeys.length

  writeFileSync(accountsPath, 'accounts:\n  - id: main\n    provder: anthropic\n')
  gateway.child.kill('SIGHUP')
  await gateway.waitForOutput(/accounts\.yaml:3: accounts\[0\]\.provder is not a known key/)
  await waitForRequests(10)
  isRotating = false
  await traffic
  finishStreams()
  bodies.push(...(await Promise.all(streams.map((stream) => stream.text()))))

  expect(new Set(bodies)).toEqual(new Set([EVENTS.join('')]))
  expect(new Set(receivedKeys.slice(0, 110))).toEqual(new Set(['old-key']))
  expect(new Set(receivedKeys.slice(firstIndexAfterReload))).toEqual(new Set(['new-key']))
  expect(gateway.readLedgerRows().map(({ status }) => status)).toEqual(bodies.map(() => 'completed'))
  expect(gateway.getOutput()).not.toMatch(/old-key|new-key/)
})

test('a second SIGINT ends the drain, and each of 50 open streams gets a row', async () => {
  const { gateway, streams } = await startWithOpenStreams(50)
  const outcomes = Promise.allSettled(streams.map((stream) => stream.text()))

  gateway.child.kill('SIGINT')
  await gateway.waitForOutput(/gateway stopping/)
  const { code } = await gateway.stop('SIGINT')

  expect(code).toBe(0)
  expect((await outcomes).map(({ status }) => status)).toEqual(Array(50).fill('rejected'))
  expect(gateway.readLedgerRows().map(({ failure_reason }) => failure_reason)).toEqual(Array(50).fill('drain-deadline'))
})
