import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http'
import type { Address } from '../ports.ts'

// The gateway and the factory both route on `node:http` directly: constructing a fetch `Request` and `Response` would
// cost more than a mint.

export interface HttpRequest {
  incoming: IncomingMessage
  /** The undecoded path segments that matched the route's `:name` segments. */
  params: Readonly<Record<string, string>>
  query: URLSearchParams
}

export interface HttpResponse {
  status: number
  body: string | Buffer
  headers?: OutgoingHttpHeaders | undefined
}

/** Keyed by method and path pattern, as in `DELETE /control/v1/keys/:keyId`. */
export type RouteTable<Route> = Record<`${'GET' | 'POST' | 'PUT' | 'DELETE'} /${string}`, Route>

export interface RouteMatch<Route> {
  pattern: string
  params: HttpRequest['params']
  /** Undefined if `pattern` has no route for the request's method. `HEAD` uses the `GET` route. */
  route: Route | undefined
  routesByMethod: ReadonlyMap<string, Route>
}

/** Returns a function that finds the first pattern in `routes` that matches `path`, or null. */
export function createRouter<Route>(routes: RouteTable<Route>) {
  const routesByPattern = new Map<string, Map<string, Route>>()
  for (const [key, route] of Object.entries(routes)) {
    const [method, pattern] = key.split(' ') as [string, string]
    routesByPattern.getOrInsert(pattern, new Map()).set(method, route)
  }
  const matchers = [...routesByPattern].map(([pattern, routesByMethod]) => ({
    pattern,
    routesByMethod,
    expression: new RegExp(`^${pattern.replace(/:(\w+)/g, '(?<$1>[^/]*)')}$`),
  }))

  return (method: string | undefined, path: string): RouteMatch<Route> | null => {
    for (const { pattern, routesByMethod, expression } of matchers) {
      const match = expression.exec(path)
      if (!match) continue
      const route = routesByMethod.get(method === 'HEAD' ? 'GET' : String(method))
      return { pattern, params: match.groups ?? {}, route, routesByMethod }
    }
    return null
  }
}

export const createJsonResponse = (value: unknown, status = 200, headers?: OutgoingHttpHeaders): HttpResponse => ({
  status,
  body: JSON.stringify(value),
  headers,
})

/** Sends `response` as uncacheable JSON, unless its `headers` override that. */
export function sendResponse(outgoing: ServerResponse, { status, body, headers }: HttpResponse): void {
  outgoing.writeHead(status, {
    'content-type': 'application/json',
    'content-length': Buffer.byteLength(body),
    'cache-control': 'no-store',
    ...headers,
  })
  outgoing.end(body)
}

export const formatAddressUrl = ({ host, port }: Address): string =>
  `http://${host.includes(':') ? `[${host}]` : host}:${port}`

const utf8Decoder = new TextDecoder('utf-8', { fatal: true })

/** Returns undefined unless `body` is JSON in UTF-8. The parser's message is discarded, because it quotes the body. */
export function parseJsonBody(body: Buffer): unknown {
  try {
    return JSON.parse(utf8Decoder.decode(body))
  } catch {
    return undefined
  }
}

/**
 * Resolves to null as soon as the body exceeds `limitBytes`. The remainder is discarded, so that the client can read
 * the error.
 */
export function readBody(incoming: IncomingMessage, limitBytes: number): Promise<Buffer | null> {
  if (Number(incoming.headers['content-length']) > limitBytes) return Promise.resolve(null)
  return new Promise((resolve, reject) => {
    if (incoming.destroyed) return reject(incoming.errored)
    const chunks: Buffer[] = []
    let sizeBytes = 0
    incoming.on('data', (chunk: Buffer) => {
      sizeBytes += chunk.length
      if (sizeBytes > limitBytes) resolve(null)
      else chunks.push(chunk)
    })
    incoming.on('end', () => resolve(Buffer.concat(chunks)))
    incoming.on('error', reject)
  })
}
