import { once } from 'node:events'
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http'
import { createRequire } from 'node:module'
import type { RequestHandler } from 'msw'
import { getLegacyAccountId, LEGACY_PROVIDERS, type LegacyProvider, type Provider } from '../../src/protocol/model.ts'
import type { SimulationContext } from '../core/context.ts'
import type { Host } from '../host.ts'
import type { SimNetwork } from '../network/network.ts'
import { calculateBill } from './bill.ts'
import { getDefaultResponse, type MockResponse } from './default-response.ts'
import { parseRequestBody } from './responses.ts'

export const UPSTREAM_HOSTS: Record<LegacyProvider, string> = { anthropic: 'anthropic.test', 'zai-harness': 'zai.test' }
export const UPSTREAM_URLS: Record<LegacyProvider, string> = {
  anthropic: 'http://anthropic.test',
  'zai-harness': 'http://zai.test/api/anthropic',
}

const ACCOUNT_HOST_SUFFIX = '.account.test'
/** Serves the agents that call OpenAI directly, with a key of their own. */
export const OPENAI_HOST = `direct-openai${ACCOUNT_HOST_SUFFIX}`

/** Returns the id of the account that `hostName` serves, or undefined if it is not a provider's host. */
export function getHostAccountId(hostName: string): string | undefined {
  if (hostName.endsWith(ACCOUNT_HOST_SUFFIX)) return hostName.slice(0, -ACCOUNT_HOST_SUFFIX.length)
  const provider = LEGACY_PROVIDERS.find((candidate) => UPSTREAM_HOSTS[candidate] === hostName)
  return provider && getLegacyAccountId(provider)
}

export interface UpstreamRequest {
  lane: Provider
  accountId: string
  /** The `request-id` response header. The mock adds one unless the response has its own. */
  requestId: string
  /** The sending host: `gateway`, or `factory` for a direct spawn. */
  from: string
  method: string
  url: string
  headers: IncomingHttpHeaders
  rawHeaders: string[]
  startedAtMs: number
  /** The body bytes received so far. */
  body: Buffer
  /** The `model` field of the body. Null until the body is complete. */
  model: string | null
  stream: boolean
  /**
   * What the provider charges, in US dollars: the usage in the response, whether or not all of it is delivered. Null if
   * the mock cannot price that response, or an msw handler produced it.
   */
  billUsd: number | null
  /** `abandoned` means that the connection closed before the response was complete. */
  state: 'receiving' | 'answering' | 'answered' | 'abandoned'
}

interface WireResponse {
  status: number
  headers: Array<[name: string, value: string]>
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>
}

const LAST_HTTP_CHUNK = '0\r\n\r\n'
const encodeHttpChunk = (data: Uint8Array): Buffer =>
  Buffer.concat([Buffer.from(`${data.length.toString(16)}\r\n`), data, Buffer.from('\r\n')])

/** Mocks the providers with servers on the simulated network that respond through msw. */
export class MockProvider {
  /** Every request whose head was received, in order. */
  readonly requests: UpstreamRequest[] = []
  /** The keep-alive timeout of an idle connection. */
  idleTimeoutMs = 60_000
  /** If false, the body of a new request is never read, so its upload stalls once the network's buffers are full. */
  shouldReadBodies = true
  readonly #context: SimulationContext
  readonly #listen: (hostName: string, provider: Provider) => void
  readonly #accountHosts = new Set<string>()
  readonly #queuedResponses: MockResponse[] = []
  #getResponse: (request: UpstreamRequest) => MockResponse = getDefaultResponse
  #handlers: RequestHandler[] = []

  constructor(context: SimulationContext, network: SimNetwork, getHost: (name: string) => Host) {
    this.#context = context
    this.#listen = (hostName, provider) => {
      const server = createServer((incoming, outgoing) => {
        server.keepAliveTimeout = this.idleTimeoutMs
        this.#handleRequest(hostName, provider, incoming, outgoing).catch(() => outgoing.destroy())
      })
      network.listen(getHost(hostName).startProcess(), server, { host: '0.0.0.0', port: 80 })
    }
    for (const provider of LEGACY_PROVIDERS) this.#listen(UPSTREAM_HOSTS[provider], provider)
    this.#listen(OPENAI_HOST, 'openai')
  }

  /** Starts the host `<accountId>.account.test` unless it exists, and returns its origin. */
  addAccountHost(accountId: string, provider: Provider): string {
    const hostName = accountId + ACCOUNT_HOST_SUFFIX
    if (!this.#accountHosts.has(hostName)) this.#listen(hostName, provider)
    this.#accountHosts.add(hostName)
    return `http://${hostName}`
  }

  /** Queues `responses`, one for each of the next requests. */
  answerNext(...responses: MockResponse[]): void {
    this.#queuedResponses.push(...responses)
  }

  /** Sets the function that responds to every request that has no queued response. */
  answerAll(getMockResponse: (request: UpstreamRequest) => MockResponse): void {
    this.#getResponse = getMockResponse
  }

  /** Adds msw `handlers`, which take precedence over the mock responses. */
  use(...handlers: RequestHandler[]): void {
    this.#handlers = [...handlers, ...this.#handlers]
  }

  async #handleRequest(
    hostName: string,
    provider: Provider,
    incoming: IncomingMessage,
    outgoing: ServerResponse,
  ): Promise<void> {
    const recordedRequest = this.#recordRequest(hostName, provider, incoming, outgoing)
    if (!this.shouldReadBodies) incoming.pause()
    await once(incoming, 'end')
    Object.assign(recordedRequest, { state: 'answering' }, parseRequestBody(recordedRequest.body))

    recordedRequest.billUsd = null
    const response =
      (await this.#runHandlers(hostName, recordedRequest)) ?? (await this.#createResponse(recordedRequest))

    const idHeader = response.headers.find(([name]) => name.toLowerCase() === 'request-id')
    recordedRequest.requestId = idHeader?.[1] ?? recordedRequest.requestId
    const headers = idHeader ? response.headers : [['request-id', recordedRequest.requestId], ...response.headers]
    outgoing.writeHead(response.status, headers.flat()).flushHeaders()
    // Node merges the writes of one tick into one HTTP chunk. Encode the chunks here, so that each stays separate.
    const isChunked = outgoing.chunkedEncoding
    outgoing.chunkedEncoding = false
    for await (const chunk of response.chunks) {
      if (outgoing.destroyed) return
      if (chunk.length > 0 && !outgoing.write(isChunked ? encodeHttpChunk(chunk) : chunk)) await once(outgoing, 'drain')
    }
    outgoing.end(isChunked ? LAST_HTTP_CHUNK : undefined)
  }

  #recordRequest(
    hostName: string,
    provider: Provider,
    incoming: IncomingMessage,
    outgoing: ServerResponse,
  ): UpstreamRequest {
    const { method = '', url = '', headers, rawHeaders, socket } = incoming
    const chunks: Buffer[] = []
    const recordedRequest: UpstreamRequest = {
      ...{
        lane: provider,
        accountId: getHostAccountId(hostName) as string,
        from: socket.remoteAddress ?? '',
        method,
        url,
        headers,
        rawHeaders,
      },
      ...{ startedAtMs: this.#context.scheduler.elapsedMs, model: null, stream: false, state: 'receiving' },
      ...{ requestId: `req_${this.requests.length + 1}`, billUsd: 0 },
      get body() {
        return Buffer.concat(chunks)
      },
    }
    this.requests.push(recordedRequest)
    incoming.on('data', (chunk) => chunks.push(chunk))
    outgoing.on('close', () => {
      recordedRequest.state = outgoing.writableEnded ? 'answered' : 'abandoned'
    })
    return recordedRequest
  }

  /** Returns the response of the first msw handler that matches, if any. */
  async #runHandlers(hostName: string, { method, url, headers, body }: UpstreamRequest): Promise<WireResponse | null> {
    if (this.#handlers.length === 0) return null
    const request = new Request(`http://${hostName}${url}`, {
      method,
      headers: headers as Record<string, string>,
      body: body.length > 0 && method !== 'GET' && method !== 'HEAD' ? new Uint8Array(body) : undefined,
    })
    // Loaded on demand: a scenario that has handlers has already imported it.
    const { getResponse }: typeof import('msw') = createRequire(import.meta.url)('msw')
    const response = await getResponse(this.#handlers, request)
    return response ? { status: response.status, headers: [...response.headers], chunks: response.body ?? [] } : null
  }

  async #createResponse(request: UpstreamRequest): Promise<WireResponse> {
    const mockResponse = this.#queuedResponses.shift() ?? this.#getResponse(request)
    request.billUsd = request.method === 'POST' ? calculateBill(mockResponse) : 0
    const { status = 200, headers = {}, headersAfterMs, body = [], termination = 'end' } = mockResponse
    if (headersAfterMs) await this.#context.sleep(headersAfterMs)
    const context = this.#context
    async function* generateChunks() {
      for (const part of body) {
        if (typeof part === 'number') await context.sleep(part)
        else if (part.length > 0) yield typeof part === 'string' ? Buffer.from(part) : part
      }
      if (termination === 'end') return
      // Wait 1 ms before a reset, so that the last write is flushed.
      await (termination === 'stall' ? new Promise(() => {}) : context.sleep(1))
      throw new Error('mock response reset the connection')
    }
    const hasNoBody = status === 204 || status === 304
    return { status, headers: Object.entries(headers), chunks: hasNoBody ? [] : generateChunks() }
  }
}
