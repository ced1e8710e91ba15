import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { Agent } from 'undici'
import type { MintV2Input } from '../../../src/protocol/mint.ts'
import { buildMintRequest, MODEL } from '../../../world/actors/requests.ts'
import { CONTROL_TOKEN } from '../../../world/actors/secrets.ts'
import { createTempDirectory, startProgram, startServer } from './hfroute.ts'
import { findFreePort } from './postgres.ts'

const formatSseEvent = (type: string, fields: object = {}) =>
  `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`
const USAGE = { input_tokens: 10, output_tokens: 40 }
const START_EVENT = formatSseEvent('message_start', {
  message: { model: MODEL, usage: { ...USAGE, output_tokens: 1 } },
})
const END_EVENTS = formatSseEvent('message_delta', { usage: USAGE }) + formatSseEvent('message_stop')
const MESSAGE = JSON.stringify({ type: 'message', model: MODEL, content: [{ type: 'text', text: 'ok' }], usage: USAGE })

/**
 * Starts a mock provider that responds with JSON immediately or, given the `x-stream-ms` header, with a stream of that
 * duration.
 */
export async function startProvider() {
  let requestCount = 0
  const server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
    request.resume().on('end', async () => {
      requestCount += 1
      const streamMs = request.headers['x-stream-ms']
      if (!streamMs) return void response.writeHead(200, { 'content-type': 'application/json' }).end(MESSAGE)
      response.writeHead(200, { 'content-type': 'text/event-stream' }).write(START_EVENT)
      await sleep(Number(streamMs))
      response.end(END_EVENTS)
    })
  }).listen(0, '127.0.0.1')
  await once(server, 'listening')
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    getRequestCount: () => requestCount,
    close: () => server.close().closeAllConnections(),
  }
}

export const buildGatewayEnv = (providerUrl: string, env: Record<string, string> = {}) => ({
  GATEWAY_CONTROL_TOKEN: CONTROL_TOKEN,
  GATEWAY_PORT: '0',
  GATEWAY_ANTHROPIC_BASE_URL: providerUrl,
  GATEWAY_ANTHROPIC_API_KEY: 'mock-provider-key',
  ...env,
})

const dispatcher = new Agent()
const REQUEST_BODY = JSON.stringify({
  model: MODEL,
  max_tokens: 64,
  messages: [{ role: 'user', content: 'word '.repeat(190) }],
})

/** Returns a client for the factory and agent requests to `origin`. Its methods reject on a connection error. */
export function createGatewayClient(origin: string) {
  const openRequest = (method: string, path: string, token: string, body?: string, headers?: object) =>
    dispatcher.request({
      origin,
      method,
      path,
      body,
      headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json', ...headers },
    })
  async function sendRequest(...request: Parameters<typeof openRequest>) {
    const { statusCode: status, body } = await openRequest(...request)
    const text = await body.text()
    return { status, text, json: text.startsWith('{') ? JSON.parse(text) : null }
  }
  return {
    sendRequest,
    getPath: (path: string) => sendRequest('GET', path, CONTROL_TOKEN),
    mintKey: (id: string, overrides?: Partial<MintV2Input>) =>
      sendRequest('POST', '/control/v2/keys', CONTROL_TOKEN, JSON.stringify(buildMintRequest(id, overrides))),
    revokeKey: (keyId: string) => sendRequest('DELETE', `/control/v1/keys/${keyId}`, CONTROL_TOKEN),
    sendMessage: (token: string) => sendRequest('POST', '/v1/messages', token, REQUEST_BODY),
    /** Resolves when the response headers arrive. `isComplete` resolves to whether the entire stream was received. */
    async openStream(token: string, durationMs: number) {
      const { statusCode, body } = await openRequest('POST', '/v1/messages', token, REQUEST_BODY, {
        'x-stream-ms': `${durationMs}`,
      })
      const isComplete = body.text().then(
        (text) => statusCode === 200 && text === START_EVENT + END_EVENTS,
        () => false,
      )
      return { isComplete }
    },
  }
}

export type Replica = Awaited<ReturnType<typeof startReplica>>

/** Starts a real `hfroute gateway` process with `env`. */
export async function startReplica(env: Record<string, string>) {
  const started = await startServer('gateway', { env })
  return { ...started, ...createGatewayClient(started.url) }
}

/** Returns a single-process nginx configuration whose files are all under the prefix directory. */
export function buildNginxConfig(serverConfig: string): string {
  const tempPathDirectives = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (kind) => `${kind}_temp_path ${kind};`,
  )
  return `master_process off; pid nginx.pid; events {} http { access_log off; ${tempPathDirectives.join(' ')} ${serverConfig} }`
}

/** Starts nginx with `serverConfig` on a free loopback port. Returns without waiting for it to listen. */
export async function startNginx(serverConfig: string) {
  const [directory, port] = [createTempDirectory(), await findFreePort()]
  const config = buildNginxConfig(serverConfig.replace(/listen .*;/, `listen 127.0.0.1:${port};`))
  writeFileSync(join(directory, 'nginx.conf'), `daemon off; ${config}`)
  startProgram(['nginx', '-p', directory, '-c', 'nginx.conf', '-e', 'stderr'], {
    env: { PATH: `${process.env.PATH}:/usr/sbin` },
  })
  return createGatewayClient(`http://127.0.0.1:${port}`)
}

/** Calls `runTask` for each index from 0 to `count` - 1, with at most `concurrency` calls pending. */
export async function runConcurrently(
  count: number,
  concurrency: number,
  runTask: (index: number) => Promise<unknown>,
) {
  let nextIndex = 0
  await Promise.all(
    Array.from({ length: concurrency }, async () => {
      while (nextIndex < count) await runTask(nextIndex++)
    }),
  )
}
