import { Agent, type ClientRequest, type IncomingHttpHeaders, type IncomingMessage, request } from 'node:http'
import type { Socket } from 'node:net'
import type { Duplex } from 'node:stream'
import type { Process } from '../core/process.ts'

export interface ClientResponse {
  status: number
  headers: IncomingHttpHeaders
  bytes: Buffer
  text: string
  /** Null unless the body is JSON. */
  // biome-ignore lint/suspicious/noExplicitAny: scenarios read responses of many shapes
  json: any
  /** False if the connection closed before the end of the body. */
  complete: boolean
}

export interface RequestHead {
  method?: string
  /** The part after the origin is sent without normalization, including dot segments. */
  url: string
  /** A header whose value is undefined is omitted. */
  headers?: Record<string, string | string[] | undefined>
  /** Reuses this client's idle connection, and leaves it open afterwards. */
  keepAlive?: boolean
}

/** A `body` that is neither a string nor a `Uint8Array` is sent as JSON. */
export type SendOptions = RequestHead & { body?: unknown }

export interface OpenRequest {
  /** The request stream. Destroy it to disconnect. */
  outgoing: ClientRequest
  /** The response head. The body is not consumed until the caller reads it or calls `readResponse`. */
  head: Promise<IncomingMessage>
  readResponse(): Promise<ClientResponse>
}

/** An HTTP client on the simulated network. */
export class Client {
  readonly process: Process
  #keepAliveAgent: Agent | undefined

  constructor(process: Process) {
    this.process = process
  }

  /** Rejects, with a system error `code`, only if no response head arrives. */
  send({ body, ...head }: SendOptions): Promise<ClientResponse> {
    const isRawBody = body === undefined || typeof body === 'string' || body instanceof Uint8Array
    const headers = isRawBody ? head.headers : { 'content-type': 'application/json', ...head.headers }
    const call = this.open({ method: body === undefined ? 'GET' : 'POST', ...head, headers })
    call.outgoing.end(isRawBody ? body : JSON.stringify(body))
    return call.readResponse()
  }

  /** Opens a request for slow uploads, slow reads and disconnects. Without `content-length`, the body is chunked. */
  open({ method = 'POST', url, headers = {}, keepAlive }: RequestHead): OpenRequest {
    const [, origin = '', path = ''] = /^(\w+:\/\/[^/]+)(.*)$/s.exec(url) ?? []
    const { host, hostname, port } = new URL(origin)
    const definedHeaders = Object.entries(headers).filter(([, value]) => value !== undefined)
    const outgoing = request({
      method,
      hostname,
      port,
      path: path || '/',
      headers: { host, ...Object.fromEntries(definedHeaders) },
      ...(keepAlive
        ? { agent: this.#getKeepAliveAgent() }
        : { createConnection: () => this.openConnection(origin) as Socket }),
    })
    const head = this.process.rejectOnExit(
      new Promise<IncomingMessage>((resolve, reject) => outgoing.on('response', resolve).on('error', reject)),
    )
    // Prevents an unhandled rejection when a scenario disconnects without reading the response.
    head.catch(() => {})
    return { outgoing, head, readResponse: () => this.process.rejectOnExit(head.then(collectResponse)) }
  }

  /** Opens a raw connection to `origin`, for sending bytes that an HTTP client would not send. */
  openConnection(origin: string): Duplex {
    return this.process.ports.network.connect(new URL(origin))
  }

  #getKeepAliveAgent(): Agent {
    this.#keepAliveAgent ??= Object.assign(new Agent({ keepAlive: true }), {
      createConnection: ({ host, port }: { host: string; port: number }) =>
        this.openConnection(`http://${host}:${port}`),
    })
    return this.#keepAliveAgent
  }
}

async function collectResponse(incoming: IncomingMessage): Promise<ClientResponse> {
  const chunks: Buffer[] = []
  if (!incoming.destroyed) {
    await new Promise((resolve) =>
      incoming
        .on('data', (chunk) => chunks.push(chunk))
        .on('close', resolve)
        .resume(),
    )
  }
  const bytes = Buffer.concat(chunks)
  return {
    status: incoming.statusCode ?? 0,
    headers: incoming.headers,
    bytes,
    complete: incoming.complete,
    text: bytes.toString(),
    get json() {
      try {
        return JSON.parse(bytes.toString())
      } catch {
        return null
      }
    },
  }
}
