import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { onTestFinished } from 'vitest'
import { buildMessageBody, buildMintRequest, buildUnboundMintRequest, MODEL } from '../../../world/actors/requests.ts'
import { CONTROL_TOKEN } from '../../../world/actors/secrets.ts'
import { buildMessageEvents } from '../../../world/providers/responses.ts'
import { createTempDirectory, startServer } from './hfroute.ts'

export const EVENTS = buildMessageEvents(MODEL)

/** Makes `server` listen on a free loopback port until the test ends, and returns the port. */
export async function listenOnFreePort(server): Promise<number> {
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => server.close().closeAllConnections())
  return server.address().port
}

/**
 * Returns a mock provider's request handler that sends three events, awaits `pause`, then sends the remaining events.
 */
export const createStreamingHandler =
  (pause = async (_request, _body) => {}) =>
  async (request, response) => {
    const body = Buffer.concat(await request.toArray().catch(() => []))
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write(EVENTS.slice(0, 3).join(''))
    await pause(request, body)
    response.end(EVENTS.slice(3).join(''))
  }

export const startProvider = async (handler = createStreamingHandler()) =>
  `http://127.0.0.1:${await listenOnFreePort(createServer(handler))}`

/** Starts the built gateway in front of `providerUrl`, and mints one bound key with `keyOverrides`. */
export async function startGateway(providerUrl: string, env = {}, keyOverrides = {}) {
  const stateDir = createTempDirectory()
  const gateway = await startServer('gateway', {
    env: {
      GATEWAY_CONTROL_TOKEN: CONTROL_TOKEN,
      GATEWAY_ANTHROPIC_BASE_URL: providerUrl,
      GATEWAY_ANTHROPIC_API_KEY: 'mock-provider-key',
      GATEWAY_PORT: '0',
      GATEWAY_STATE_DIR: stateDir,
      ...env,
    },
  })
  onTestFinished(() => gateway.stop('SIGKILL'))
  const postJson = (path, token, body) =>
    fetch(gateway.url + path, {
      method: 'POST',
      headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
      body: typeof body === 'string' ? body : JSON.stringify(body),
    })
  const mintKey = async (id, overrides) =>
    (await (await postJson('/control/v2/keys', CONTROL_TOKEN, buildMintRequest(id, overrides))).json()).token
  const token = await mintKey('att-1', keyOverrides)
  return {
    ...gateway,
    stateDir,
    token,
    mintKey,
    mintUnboundKey: async () =>
      (await (await postJson('/control/v1/keys', CONTROL_TOKEN, buildUnboundMintRequest())).json()).token,
    sendMessage: (body = buildMessageBody(MODEL, { stream: true }), key = token) => postJson('/v1/messages', key, body),
    readLedgerRows: () =>
      readFileSync(join(stateDir, 'requests.jsonl'), 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line)),
  }
}

/** Returns the promise `opened`, and the function `open` that resolves it. */
export function createLatch() {
  let open = () => {}
  const opened = new Promise<void>((resolve) => {
    open = resolve
  })
  return { open, opened }
}
