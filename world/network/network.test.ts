import { once } from 'node:events'
import { createServer } from 'node:http'
import { HttpResponse, http } from 'msw'
import { expect, test } from 'vitest'
import { check, UPSTREAM_URLS } from '../index.ts'

/** Returns each distinct result of `observe`, which gets a connected client socket, the server's end and the world. */
async function collectOutcomes(observe) {
  const outcomes = new Set()
  await check({
    name: 'network',
    guarantee: '',
    seeds: 40,
    async run(world) {
      const server = createServer().removeAllListeners('connection')
      world.network.listen(world.host('server').startProcess(), server, { host: '0.0.0.0', port: 80 })
      const clientSocket = world.client().openConnection('http://server')
      const [serverSocket] = await once(server, 'connection')
      outcomes.add(await observe(clientSocket, serverSocket, world))
    },
  })
  return [...outcomes].sort()
}

const waitForClose = (socket) =>
  once(socket.resume(), 'end').then(
    () => 'FIN',
    ({ code }) => code,
  )

test('separate writes may arrive in one read, or in several', async () => {
  const outcomes = await collectOutcomes(async (clientSocket, serverSocket) => {
    serverSocket.write('a')
    serverSocket.end('b')
    const reads = []
    await once(
      clientSocket.on('data', (chunk) => reads.push(chunk)),
      'end',
    )
    return reads.join('|')
  })
  expect(outcomes).toEqual(['ab', 'a|b'])
})

test.each([
  [0, 'FIN'],
  [200_000, 'ECONNRESET'],
])('the peer of a process that is killed with %i unread bytes gets %s', async (sizeBytes, expected) => {
  const outcomes = await collectOutcomes(async (clientSocket, _, { host, sleep }) => {
    clientSocket.write(Buffer.alloc(sizeBytes))
    await sleep(1000)
    host('server').kill()
    return waitForClose(clientSocket)
  })
  expect(outcomes).toEqual([expected])
})

test('an idle peer may learn of a power cut only seconds later', async () => {
  const outcomes = await collectOutcomes(async (clientSocket, _, { host, elapsedMs }) => {
    host('server').powerCut()
    return `${await waitForClose(clientSocket)} ${elapsedMs() > 1000 ? 'late' : 'at once'}`
  })
  expect(outcomes).toEqual(['ECONNRESET at once', 'ECONNRESET late'])
})

test('an msw handler answers the requests that it matches, and the mock provider the rest', () =>
  check({
    name: 'msw',
    guarantee: '',
    seeds: 1,
    async run({ upstream, client }) {
      upstream.use(http.get(`${UPSTREAM_URLS.anthropic}/custom`, () => HttpResponse.json({ isCustom: true })))
      expect((await client().send({ url: `${UPSTREAM_URLS.anthropic}/custom` })).json).toEqual({ isCustom: true })
      expect((await client().send({ url: `${UPSTREAM_URLS.anthropic}/other` })).status).toBe(404)
    },
  }))
