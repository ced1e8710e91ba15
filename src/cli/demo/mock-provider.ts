import { createServer } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { createSeededRandom } from '../../../world/core/random.ts'
import {
  buildErrorResponse,
  buildMessageEvents,
  buildMessageResponse,
  parseRequestBody,
} from '../../../world/providers/responses.ts'
import { nodeNetwork } from '../../node/network.ts'

/** Long enough for the console to show a streaming request in flight. */
const EVENT_INTERVAL_MS = 700
const CREDIT_ERROR = buildErrorResponse('billing_error', 'Your credit balance is too low.')

/** A request header that multiplies the reported usage, so that few requests add up to a realistic day. */
export const USAGE_SCALE_HEADER = 'x-demo-usage-scale'
/** A request header that ends a stream before its usage event, so that its cost is an estimate. */
export const TRUNCATE_HEADER = 'x-demo-truncate'

/** Starts a loopback mock of both providers. It responds with a greeting and random usage, or 402 to `exhaustedKey`. */
export async function startMockProvider({
  exhaustedKey,
}: {
  exhaustedKey: string
}): Promise<{ url: string; close(): void }> {
  const random = createSeededRandom(1)
  const server = createServer(async (incoming, outgoing) => {
    const { headers } = incoming
    const { model, stream } = parseRequestBody(await buffer(incoming).catch(() => Buffer.alloc(0)))
    const sendJson = (status: number, body: object) =>
      void outgoing.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body))
    if (headers['x-api-key'] === exhaustedKey) return sendJson(402, CREDIT_ERROR)

    const scaleCount = (count: number) =>
      Math.round(count * (0.4 + random() * 1.2) * Number(headers[USAGE_SCALE_HEADER] ?? 1))
    const usage = {
      input_tokens: scaleCount(9000),
      output_tokens: scaleCount(2500),
      cache_read_input_tokens: scaleCount(60_000),
      cache_creation_input_tokens: 0,
    }
    if (!stream) return sendJson(200, buildMessageResponse(model ?? 'unknown', usage))
    const events = buildMessageEvents(model ?? 'unknown', usage)
    outgoing.setHeader('content-type', 'text/event-stream')
    if (headers[TRUNCATE_HEADER]) return void outgoing.end(events.slice(0, 3).join(''))
    for (const event of events) {
      outgoing.write(event)
      await sleep(EVENT_INTERVAL_MS, null, { ref: false })
    }
    outgoing.end()
  })
  const { host, port } = await nodeNetwork.listen(server, { host: '127.0.0.1', port: 0 })
  return { url: `http://${host}:${port}`, close: () => server.close().closeAllConnections() }
}
