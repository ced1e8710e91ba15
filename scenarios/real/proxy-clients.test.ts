import { once } from 'node:events'
import { Agent, request } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import Anthropic from '@anthropic-ai/sdk'
import { afterAll, expect, test } from 'vitest'
import { buildMessageBody, MODEL } from '../../world/actors/requests.ts'
import { formatSseEvent } from '../../world/providers/responses.ts'
import { releaseResources } from './support/hfroute.ts'
import { createStreamingHandler, EVENTS, startGateway, startProvider } from './support/proxy-fixture.ts'

afterAll(releaseResources)

const MIB = 1024 * 1024
const BODY = JSON.stringify(buildMessageBody())

function openRequest(gateway, options = {}) {
  const headers = { 'x-api-key': gateway.token, 'content-type': 'application/json' }
  const outgoing = request(`${gateway.url}/v1/messages`, { method: 'POST', headers, ...options })
  return { outgoing, response: once(outgoing, 'response').then(([response]) => response) }
}
const readText = async (response) => Buffer.concat(await response.toArray()).toString()

test('the official SDK streams through the gateway, and does not retry a rejection', async () => {
  const gateway = await startGateway(await startProvider())
  const sdk = new Anthropic({ baseURL: gateway.url, apiKey: gateway.token, authToken: null })

  const message = await sdk.messages.stream(buildMessageBody()).finalMessage()
  const rejection = await sdk.messages.create(buildMessageBody('claude-opus-4-8')).catch((error) => error)

  expect(message).toMatchObject({ content: [{ text: `Hello from ${MODEL}.` }], usage: { output_tokens: 340 } })
  expect(rejection).toBeInstanceOf(Anthropic.ConflictError)
  expect(rejection.message).toContain('model-not-bound')
  expect(gateway.readLedgerRows()).toMatchObject([{ status: 'completed', cost_usd: 0.0089775 }, { status: 'refused' }])
})

test('a client reuses its connection after six seconds, when the provider has closed its own', async () => {
  const sockets = []
  const gateway = await startGateway(
    await startProvider(createStreamingHandler(async ({ socket }) => void sockets.push(socket))),
  )
  const agent = new Agent({ keepAlive: true })
  for (const pauseMs of [0, 6500]) {
    await sleep(pauseMs)
    const { outgoing, response } = openRequest(gateway, { agent })
    outgoing.end(BODY)
    expect(await readText(await response)).toBe(EVENTS.join(''))
    expect(outgoing.reusedSocket).toBe(pauseMs > 0)
  }
  expect([sockets.length, new Set(sockets).size]).toEqual([2, 2])
  agent.destroy()
})

test('a slow upload is rejected at the timeout, and its connection closed', async () => {
  const gateway = await startGateway(await startProvider(), { GATEWAY_UPLOAD_TIMEOUT_SECONDS: '1' })
  const { outgoing, response } = openRequest(gateway)
  const writeTimer = setInterval(() => outgoing.write(' '), 300)
  outgoing.on('error', () => {})

  const rejection = await response.finally(() => clearInterval(writeTimer))

  expect([rejection.statusCode, rejection.headers.connection]).toEqual([408, 'close'])
  expect(await readText(rejection)).toContain('GATEWAY_UPLOAD_TIMEOUT_SECONDS')
})

test('a 12 MiB image and exactly 32 MiB pass; one byte more, with content-length or chunked, is a readable 413', async () => {
  const sizes = []
  const gateway = await startGateway(
    await startProvider(createStreamingHandler(async (_, body) => void sizes.push(body.length))),
  )
  const buildBody = (sizeBytes) => `{"model":"${MODEL}","data":"`.padEnd(sizeBytes - 2, 'QUJD').concat('"}')

  for (const sizeBytes of [12 * MIB, 32 * MIB])
    expect(await (await gateway.sendMessage(buildBody(sizeBytes))).text()).toBe(EVENTS.join(''))
  expect(await (await gateway.sendMessage(buildBody(32 * MIB + 1))).json()).toMatchObject({
    detail: 'request-too-large',
  })
  const { outgoing, response } = openRequest(gateway)
  outgoing.write(buildBody(32 * MIB + 1))
  outgoing.end()
  expect(await readText(await response)).toContain('request-too-large')

  expect(sizes).toEqual([12 * MIB, 32 * MIB])
})

test.each([
  ['events', formatSseEvent({ type: 'content_block_delta', delta: { text: 'x'.repeat(50_000) } })],
  ['text with no newline', 'x'.repeat(50_000)],
])('20 paused readers apply backpressure to 20 providers of %s, then receive every byte', async (_, chunk) => {
  // The total size far exceeds the kernel's socket buffers.
  const CHUNK_COUNT = 800
  let finishedCount = 0
  const url = await startProvider(async (incoming, response) => {
    incoming.resume()
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write(EVENTS[0])
    for (let sentCount = 0; sentCount < CHUNK_COUNT; sentCount++)
      if (!response.write(chunk)) await once(response, 'drain')
    response.end(`\n\n${EVENTS.slice(-2).join('')}`)
    finishedCount += 1
  })
  const gateway = await startGateway(url)
  const calls = Array.from({ length: 20 }, () => openRequest(gateway))
  for (const { outgoing } of calls) outgoing.end(BODY)
  const responses = await Promise.all(calls.map(({ response }) => response))

  await sleep(3000)
  expect(finishedCount).toBe(0)

  for (const response of responses)
    expect(await response.reduce((sum, bytes) => sum + bytes.length, 0)).toBeGreaterThan(CHUNK_COUNT * chunk.length)
  expect(gateway.readLedgerRows().map((row) => row.cost_usd)).toEqual(Array(20).fill(0.0089775))
})
