import { createServer } from 'node:http'
import { expect, test } from 'vitest'
import { getViolationName } from '../../fixtures/violations.ts'
import { replaceFile } from '../../src/io/files.ts'
import { buildMessageBody, UPSTREAM_URLS } from '../index.ts'

test.each([
  ['policies.json', 'policy-mutation.lock'],
  ['hfroute.json', 'hfroute.json.lock'],
])('writes-hold-their-lock catches a write to %s after the release of %s', async (fileName, lockName) => {
  const writeFile = (releasesFirst) => (world) =>
    world.host('machine').run(async ({ disk, locks }) => {
      const lock = await locks.tryAcquire(`/${lockName}`)
      if (releasesFirst) await lock.release()
      await replaceFile(disk, `/${fileName}`, '{}')
    })
  expect(await getViolationName(writeFile(false))).toBeUndefined()
  expect(await getViolationName(writeFile(true))).toBe('writes-hold-their-lock')
})

test('nothing-forwarded-while-ledger-down catches a request that arrived during the outage', async () => {
  const name = await getViolationName(async ({ gateway, network, client }) => {
    const { token } = await gateway.unboundKey()
    const body = buildMessageBody()
    const process = gateway.host.startProcess()
    const server = createServer((incoming) =>
      incoming
        .resume()
        .on('end', () => client('gateway').send({ url: `${UPSTREAM_URLS.anthropic}/v1/messages`, body })),
    )
    network.listen(process, server, { host: '0.0.0.0', port: 81 })
    process.ports.log.error({}, 'the ledger cannot be written; requests are refused')
    await client().send({ url: 'http://gateway:81/v1/messages', headers: { 'x-api-key': token }, body })
  })
  expect(name).toBe('nothing-forwarded-while-ledger-down')
})
