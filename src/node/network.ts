import { once } from 'node:events'
import { createRequire } from 'node:module'
import { type AddressInfo, connect, isIP, Socket } from 'node:net'
import type { Env, Network } from '../ports.ts'
import { Failure } from '../protocol/failure.ts'
import { DIRECT_READ_OPTIONS } from './direct-reads.ts'

// Agents that start together can open more simultaneous connections than Node's default backlog of 511.
const LISTEN_BACKLOG = 4096
/** The wait for a forward proxy's response to `CONNECT`. It equals undici's timeout for a direct connection. */
const TUNNEL_TIMEOUT_MS = 10_000
const PROXY_PROTOCOLS = ['http:', 'https:', 'socks:', 'socks5:']

export const nodeNetwork: Network = {
  openSpanExporter: async (url) => (await import('./tracing.ts')).createSpanExporter(url),
  async listen(server, { host, port }) {
    await once(server.listen({ host, port, backlog: LISTEN_BACKLOG }), 'listening')
    const bound = server.address() as AddressInfo
    return { host: bound.address, port: bound.port }
  },

  connect(url) {
    const host = url.hostname.replace(/^\[|\]$/g, '')
    if (url.protocol !== 'https:') return connect({ host, port: Number(url.port || 80), noDelay: true })
    const tls: typeof import('node:tls') = createRequire(import.meta.url)('node:tls')
    return tls.connect({ host, port: Number(url.port || 443), servername: isIP(host) ? undefined : host })
  },

  createSocket: () => new Socket(),

  async createUpstreamDispatcher({ env, agent }) {
    const { Agent, EnvHttpProxyAgent, Pool } = await import('undici')
    const httpProxy = readProxyUrl(env, 'HTTP_PROXY')
    const httpsProxy = readProxyUrl(env, 'HTTPS_PROXY')
    if (!httpProxy && !httpsProxy) return new Agent({ ...agent, connect: DIRECT_READ_OPTIONS })
    const noProxy = env.no_proxy ?? env.NO_PROXY ?? ''
    const createTunnelPool = (origin: URL, options: object) =>
      new Pool(origin, { ...options, headersTimeout: TUNNEL_TIMEOUT_MS })
    // Without `proxyTunnel`, undici uses CONNECT only for HTTPS upstreams.
    return new EnvHttpProxyAgent({
      ...agent,
      httpProxy,
      httpsProxy,
      noProxy,
      proxyTunnel: true,
      clientFactory: createTunnelPool,
    })
  },
}

/** Returns the URL in the variable `name` or its lower-case form, or `''`. As in curl, the scheme defaults to http. */
function readProxyUrl(env: Env, name: string): string {
  const value = (env[name.toLowerCase()] ?? env[name] ?? '').trim()
  if (value === '') return ''
  const url = URL.parse(value.includes('://') ? value : `http://${value}`)
  if (url?.hostname && PROXY_PROTOCOLS.includes(url.protocol)) return url.href
  throw new Failure('usage', `${name} is not a proxy URL`, 'for example http://proxy.example.com:3128')
}
