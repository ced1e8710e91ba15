import { type IncomingHttpHeaders, request } from 'node:http'
import type { Socket } from 'node:net'
import type { Ports } from '../ports.ts'

export interface HttpRequestOptions {
  method: string
  url: URL
  headers?: Record<string, string>
  body?: string | Uint8Array
  timeoutMs: number
  signal?: AbortSignal
}

export interface HttpResponse {
  status: number
  headers: IncomingHttpHeaders
  text: string
}

/**
 * Sends one buffered request to an hfroute server on a new connection, without a proxy or retries. Rejects with a
 * system error `code`, which is `ETIMEDOUT` after `timeoutMs`. Uses `node:http` because loading undici would take
 * longer than the rest of `hfroute run`.
 */
export function sendHttpRequest(
  { network, clock }: Pick<Ports, 'network' | 'clock'>,
  options: HttpRequestOptions,
): Promise<HttpResponse> {
  const { method, url, body, timeoutMs, signal } = options
  let cancelTimeout = () => {}
  return new Promise<HttpResponse>((resolve, reject) => {
    const outgoing = request({
      method,
      path: url.pathname + url.search,
      headers: { host: url.host, ...options.headers },
      signal,
      createConnection: () => network.connect(url) as Socket,
    })
    cancelTimeout = clock.setTimeout(timeoutMs, () => {
      const timeoutError = Object.assign(new Error(`no response within ${timeoutMs} ms`), { code: 'ETIMEDOUT' })
      reject(timeoutError)
      outgoing.destroy(timeoutError)
    })
    outgoing.on('error', reject)
    outgoing.on('response', (response) => {
      const { statusCode: status = 0, headers } = response
      response.toArray().then((chunks) => resolve({ status, headers, text: Buffer.concat(chunks).toString() }), reject)
    })
    outgoing.end(body)
  }).finally(() => cancelTimeout())
}
