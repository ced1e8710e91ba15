import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Agent, request } from 'undici'
import { afterAll, expect, onTestFinished, test } from 'vitest'
import { createTempDirectory, releaseResources, startProgram } from './support/hfroute.ts'
import { createLatch, createStreamingHandler, EVENTS, startGateway, startProvider } from './support/proxy-fixture.ts'

afterAll(releaseResources)

test('behind a default nginx, an event reaches the client before the stream ends', { timeout: 60_000 }, async () => {
  const firstEventReceived = createLatch()
  const gateway = await startGateway(await startProvider(createStreamingHandler(() => firstEventReceived.opened)))
  const prefix = createTempDirectory()
  const socketPath = join(prefix, 'nginx.sock')
  // `user root` avoids a change of owner when the test runs as root, and is otherwise ignored.
  const tempPaths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${kind};`)
  writeFileSync(
    join(prefix, 'nginx.conf'),
    `user root; daemon off; master_process off; pid nginx.pid; events {}
    http {
      access_log off; ${tempPaths.join(' ')}
      server { listen unix:${socketPath}; location / { proxy_pass ${gateway.url}; } }
    }`,
  )
  const nginx = startProgram(['nginx', '-p', prefix, '-c', 'nginx.conf', '-e', 'stderr'], {
    env: { PATH: `${process.env.PATH}:/usr/sbin` },
  })
  const dispatcher = new Agent({ connect: { socketPath } })
  onTestFinished(() => Promise.all([dispatcher.destroy(), nginx.stop()]))
  const readHealth = async () => (await request('http://nginx/healthz', { dispatcher })).body.json()
  await expect.poll(readHealth, { timeout: 30_000 }).toMatchObject({ status: 'ok' })

  const { body } = await request('http://nginx/v1/messages', {
    dispatcher,
    method: 'POST',
    headers: { 'x-api-key': gateway.token, 'content-type': 'application/json' },
    body: '{"model":"claude-sonnet-4-6","stream":true}',
  })

  let text = ''
  for await (const bytes of body) {
    text += bytes
    firstEventReceived.open()
  }
  expect(text).toBe(EVENTS.join(''))
})
