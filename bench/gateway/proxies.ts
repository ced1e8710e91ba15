import { type ChildProcess, execFileSync } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { delimiter, join } from 'node:path'
import { findFreePort } from '../../scenarios/real/support/postgres.ts'
import { type ApiName, DEFAULT_API } from '../../src/protocol/api.ts'
import { startServer } from './processes.ts'

export interface RunningProxy {
  child: ChildProcess
  url: string
  headers: Record<string, string>
  /** The API of the requests to send. Defaults to Messages. */
  api?: ApiName
  /** Rejects unless the proxy recorded and priced exactly `requestCount` requests. */
  verifySpend?(requestCount: number): Promise<void>
}

/** Starts a proxy in front of `providerUrl`. Gateways started with the same `stateDir` share a ledger. */
export type ProxyLauncher = (providerUrl: string, stateDir?: string) => Promise<RunningProxy>

const PORTKEY_PACKAGES = ['@portkey-ai/gateway@1.15.2', '@hono/node-server@1.13.8']

/** Installs Portkey into the user's cache directory on first use, because it is not a dependency of this project. */
export function createPortkeyLauncher(api: ApiName = DEFAULT_API): ProxyLauncher {
  const directory = process.env.PORTKEY_DIR ?? join(homedir(), '.cache', 'hfroute-bench-portkey')
  const serverPath = join(directory, 'node_modules/@portkey-ai/gateway/build/start-server.js')
  if (!existsSync(serverPath)) {
    mkdirSync(directory, { recursive: true })
    const args = ['install', '--prefix', directory, '--save-exact', '--ignore-scripts', ...PORTKEY_PACKAGES]
    execFileSync('npm', args, { stdio: ['ignore', 2, 2] })
  }
  return async (providerUrl) => {
    const port = await findFreePort()
    const command = [process.execPath, serverPath, '--headless', `--port=${port}`]
    const child = await startServer(port, command, { TRUSTED_CUSTOM_HOSTS: '127.0.0.1' })
    const headers = {
      ...(api === DEFAULT_API ? { 'x-api-key': 'not-a-real-key' } : { authorization: 'Bearer not-a-real-key' }),
      'x-portkey-provider': api === DEFAULT_API ? 'anthropic' : 'openai',
      'x-portkey-custom-host': `${providerUrl}/v1`,
    }
    return { child, url: `http://127.0.0.1:${port}`, api, headers }
  }
}

const PIPE_PROXY_SOURCE = `
  const http = require('node:http')
  const [port, origin] = process.argv.slice(1)
  const { hostname, port: upstreamPort } = new URL(origin)
  const agent = new http.Agent({ keepAlive: true })
  http.createServer({ keepAliveTimeout: 60000 }, (request, response) => {
    const { method, url: path, headers } = request
    const onResponse = (upstream) => upstream.pipe(response.writeHead(upstream.statusCode, upstream.headers))
    request.pipe(http.request({ hostname, port: upstreamPort, method, path, headers, agent }, onResponse))
  }).listen(port, '127.0.0.1')`

/** Baseline: a Node proxy that pipes requests and responses without parsing their bodies. */
export const startPipeProxy: ProxyLauncher = async (providerUrl) => {
  const port = await findFreePort()
  const child = await startServer(port, [process.execPath, '-e', PIPE_PROXY_SOURCE, String(port), providerUrl])
  return { child, url: `http://127.0.0.1:${port}`, headers: {} }
}

/** Returns null if nginx is not installed. */
export function createNginxLauncher(tempDirectory: string): ProxyLauncher | null {
  const directories = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin']
  const program = directories.map((directory) => join(directory, 'nginx')).find(existsSync)
  if (!program) return null
  return async (providerUrl) => {
    const port = await findFreePort()
    const prefix = mkdtempSync(join(tempDirectory, 'nginx-'))
    const tempPathDirectives = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
      (kind) => `${kind}_temp_path ${kind};`,
    )
    const config = `daemon off; master_process off; pid nginx.pid; events { worker_connections 4096; }
      http {
        access_log off; ${tempPathDirectives.join(' ')} client_max_body_size 32m; client_body_buffer_size 2m;
        keepalive_requests 1000000;
        upstream provider { server ${new URL(providerUrl).host}; keepalive 256; keepalive_requests 1000000; }
        server {
          listen 127.0.0.1:${port};
          location / {
            proxy_pass http://provider; proxy_http_version 1.1; proxy_set_header Connection "";
            proxy_buffering off; proxy_buffer_size 64k; proxy_buffers 4 64k;
          }
        }
      }`
    writeFileSync(join(prefix, 'nginx.conf'), config)
    const child = await startServer(port, [program, '-p', prefix, '-c', 'nginx.conf', '-e', 'stderr'])
    return { child, url: `http://127.0.0.1:${port}`, headers: {} }
  }
}
