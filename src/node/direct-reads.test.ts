import { once } from 'node:events'
import { createServer, type RequestListener } from 'node:http'
import type { AddressInfo } from 'node:net'
import { buffer } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { nodeNetwork } from './network.ts'

/** Starts a loopback server, and returns a function that requests `path` from it through the upstream dispatcher. */
async function startUpstream(handleRequest: RequestListener) {
  const server = createServer(handleRequest).listen(0, '127.0.0.1')
  await once(server, 'listening')
  const dispatcher = await nodeNetwork.createUpstreamDispatcher({ env: {}, agent: {} })
  onTestFinished(() => dispatcher.destroy().then(() => void server.close()))
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  return async (path = '/') => (await dispatcher.request({ origin, path, method: 'GET' })).body
}

const buildPayload = (seed: number, wordCount: number): Buffer =>
  Buffer.from(new Uint32Array(wordCount).map((_, index) => seed * wordCount + index).buffer)

test.each(['chunked', 'content-length', 'close'])('concurrent %s responses arrive intact', async (framing) => {
  const payloads = [0, 1, 2].map((seed) => buildPayload(seed, 200_000))
  const requestBody = await startUpstream(async ({ url, socket }, response) => {
    const payload = payloads[Number(url?.slice(1))] as Buffer
    if (framing === 'close') return socket.end(Buffer.concat([Buffer.from('HTTP/1.1 200 OK\r\n\r\n'), payload]))
    if (framing === 'content-length') response.setHeader('content-length', payload.length)
    for (let offset = 0; offset < payload.length; offset += 30_001) {
      response.write(payload.subarray(offset, offset + 30_001))
      await sleep(0)
    }
    response.end()
  })

  const areIntact = payloads.map(async (payload, index) => {
    const body = await requestBody(`/${index}`)
    // The delay makes undici pause its parser, so that later chunks enter the socket's buffer.
    await sleep(index * 20)
    return payload.equals(await buffer(body))
  })

  expect(await Promise.all(areIntact)).toEqual([true, true, true])
})

test('a response that is not consumed stops the upstream, and completes when it is', async () => {
  const payload = buildPayload(0, 250_000)
  const writeCount = 64
  let flushedCount = 0
  const requestBody = await startUpstream(async (_request, response) => {
    for (; flushedCount < writeCount; flushedCount++) if (!response.write(payload)) await once(response, 'drain')
    response.end()
  })

  const body = await requestBody()
  await sleep(500)
  expect(flushedCount).toBeLessThan(writeCount / 2)

  let receivedBytes = 0
  for await (const chunk of body) receivedBytes += chunk.length
  expect(receivedBytes).toBe(payload.length * writeCount)
})
