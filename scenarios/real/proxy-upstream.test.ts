import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { createServer as createTlsServer } from 'node:https'
import { connect, createServer as createTcpServer } from 'node:net'
import { join } from 'node:path'
import { pipeline } from 'node:stream'
import { request } from 'undici'
import { afterAll, expect, onTestFinished, test } from 'vitest'
import { createTempDirectory, releaseResources } from './support/hfroute.ts'
import {
  createLatch,
  createStreamingHandler,
  EVENTS,
  listenOnFreePort,
  startGateway,
  startProvider,
} from './support/proxy-fixture.ts'

afterAll(releaseResources)

async function startTlsProvider(subjectAltName = 'IP:127.0.0.1') {
  const [key, cert] = ['key.pem', 'cert.pem'].map((file) => join(createTempDirectory(), file))
  const opensslArgs = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=provider'.split(
    ' ',
  )
  execFileSync(
    'openssl',
    [...opensslArgs, '-addext', `subjectAltName=${subjectAltName}`, '-keyout', key, '-out', cert],
    {
      stdio: 'pipe',
    },
  )
  const receivedHeaders = []
  const handler = createStreamingHandler(async (request) => void receivedHeaders.push(request.headers))
  const port = await listenOnFreePort(createTlsServer({ key: readFileSync(key), cert: readFileSync(cert) }, handler))
  return { url: `https://127.0.0.1:${port}`, trustEnv: { NODE_EXTRA_CA_CERTS: cert }, receivedHeaders }
}

/** Starts a forward proxy that tunnels every CONNECT to `providerUrl`, regardless of the requested host. */
async function startForwardProxy(providerUrl: string) {
  const connectRequests = []
  const server = createServer().on('connect', (request, socket) => {
    connectRequests.push([request.url, request.headers['proxy-authorization']])
    socket.write('HTTP/1.1 200 Connection established\r\n\r\n')
    pipeline(socket, connect(Number(new URL(providerUrl).port), '127.0.0.1'), socket, () => {})
  })
  return { host: `127.0.0.1:${await listenOnFreePort(server)}`, connectRequests }
}

test('connects over TLS to a provider whose certificate it trusts', async () => {
  const upstream = await startTlsProvider()
  const gateway = await startGateway(upstream.url, upstream.trustEnv)
  expect(await (await gateway.sendMessage()).text()).toBe(EVENTS.join(''))
  expect(upstream.receivedHeaders).toMatchObject([{ 'x-api-key': 'mock-provider-key' }])
})

test.each([
  ['that it does not trust', 'IP:127.0.0.1', false, 'DEPTH_ZERO_SELF_SIGNED_CERT'],
  ['for another name', 'DNS:other.test', true, 'ERR_TLS_CERT_ALTNAME_INVALID'],
])(
  'sends nothing to a provider with a certificate %s, and logs why',
  async (_, subjectAltName, isTrusted, errorCode) => {
    const upstream = await startTlsProvider(subjectAltName)
    const gateway = await startGateway(upstream.url, isTrusted ? upstream.trustEnv : {})
    const response = await gateway.sendMessage()
    expect([response.status, (await response.json()).detail]).toEqual([502, 'upstream-unreachable'])
    expect(upstream.receivedHeaders).toEqual([])
    await gateway.waitForOutput(new RegExp(errorCode))
  },
)

test('reaches the provider through HTTPS_PROXY, with its password', async () => {
  const upstream = await startTlsProvider()
  const proxy = await startForwardProxy(upstream.url)
  const env = { ...upstream.trustEnv, HTTPS_PROXY: `http://user:pass@${proxy.host}`, NO_PROXY: 'other.test' }
  const gateway = await startGateway(upstream.url, env)
  expect(await (await gateway.sendMessage()).text()).toBe(EVENTS.join(''))
  expect(proxy.connectRequests).toEqual([[new URL(upstream.url).host, `Basic ${btoa('user:pass')}`]])
})

test.each([
  ['other.test', 1],
  ['other.test,127.0.0.1', 0],
])('with http_proxy and no_proxy=%s, tunnels %i times and keeps a repeated header', async (noProxy, tunnelCount) => {
  const receivedHeaders = []
  const url = await startProvider(
    createStreamingHandler(async (request) => void receivedHeaders.push(request.headers['anthropic-beta'])),
  )
  const proxy = await startForwardProxy(url)
  const gateway = await startGateway(url, { http_proxy: `http://${proxy.host}`, no_proxy: noProxy })
  const headers = { 'x-api-key': gateway.token, 'content-type': 'application/json', 'anthropic-beta': ['a', 'b'] }
  const { body } = await request(`${gateway.url}/v1/messages`, {
    method: 'POST',
    headers,
    body: '{"model":"claude-sonnet-4-6"}',
  })
  expect(await body.text()).toBe(EVENTS.join(''))
  expect([proxy.connectRequests.length, receivedHeaders]).toEqual([tunnelCount, ['a, b']])
})

test('accepts HTTP_PROXY without a scheme, and names an invalid value without repeating it', async () => {
  const url = await startProvider()
  const proxy = await startForwardProxy(url)
  const gateway = await startGateway(url, { HTTP_PROXY: proxy.host })
  expect(await (await gateway.sendMessage()).text()).toBe(EVENTS.join(''))
  expect(proxy.connectRequests).toHaveLength(1)
  const error = await startGateway(url, { HTTP_PROXY: 'ftp://user:hunter2@host' }).catch(String)
  expect(error).toContain('error: HTTP_PROXY is not a proxy URL')
  expect(error).not.toContain('hunter2')
})

test('returns an unbilled 504 if the forward proxy never answers CONNECT', { timeout: 60_000 }, async () => {
  const silentProxy = createServer().on('connect', (_, socket) => onTestFinished(() => void socket.destroy()))
  const gateway = await startGateway(await startProvider(), {
    HTTP_PROXY: `127.0.0.1:${await listenOnFreePort(silentProxy)}`,
  })
  const response = await gateway.sendMessage()
  expect([response.status, (await response.json()).detail]).toEqual([504, 'upstream-connect-timeout'])
  expect(gateway.readLedgerRows()).toMatchObject([{ cost_usd: 0 }])
})

test('holds 300 upstream connections open at once', async () => {
  const sockets = new Set()
  const allConnected = createLatch()
  const waitForAllConnections = async (request) => {
    if (sockets.add(request.socket).size === 300) allConnected.open()
    await allConnected.opened
  }
  const gateway = await startGateway(await startProvider(createStreamingHandler(waitForAllConnections)))
  const texts = await Promise.all(Array.from({ length: 300 }, async () => (await gateway.sendMessage()).text()))
  expect(new Set(texts)).toEqual(new Set([EVENTS.join('')]))
  expect(gateway.readLedgerRows().filter((row) => row.completed)).toHaveLength(300)
})

const OK = 'HTTP/1.1 200 OK\r\n'
const UNUSUAL_RESPONSES = [
  [`${OK}x-empty:\r\nx-latin: caf\xe9\r\ncontent-length: 2\r\n\r\n{}`, 200, '{}'],
  [`${OK}content-length: 2\r\ncontent-disposition: attachment; filename=caf\xe9\r\n\r\n{}`, 200, '{}'],
  [`HTTP/1.1 103 Early Hints\r\nlink: </a>\r\n\r\n${OK}content-length: 2\r\n\r\n{}`, 200, '{}'],
  ['HTTP/1.0 200 OK\r\n\r\nended by the close', 200, 'ended by the close'],
  ['HTTP/1.1 304 Not Modified\r\nconnection: close\r\ncontent-length: 5\r\n\r\n', 304, ''],
  ['HTTP/1.1 204 No Content\r\n\r\n', 204, ''],
  [`${OK}transfer-encoding: chunked\r\ntrailer: x\r\n\r\n4\r\nnull\r\n0\r\nx: 1\r\n\r\n`, 200, 'null'],
  [`${OK}content-length: 9\r\n\r\nshort`, 200, 'broken'],
  [`${OK}bad name: 1\r\n\r\n`, 502],
  [`${OK}x: \x7f\r\n\r\n`, 502],
  [`${OK}: no name\r\n\r\n`, 502],
  ['HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: x\r\n\r\n', 502],
  ['not HTTP at all', 502],
  ['', 502],
]

test('survives a provider response that is malformed, precedes the end of the upload, or is missing', async () => {
  let rawResponse = ''
  const server = createTcpServer((socket) =>
    socket.on('error', () => {}).once('data', () => socket.end(rawResponse, 'latin1')),
  )
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  const gateway = await startGateway(`http://127.0.0.1:${server.address().port}`)
  const keys = [gateway.token, await gateway.mintUnboundKey()]

  for (const key of keys) {
    for (const [bytes, status, text] of UNUSUAL_RESPONSES) {
      rawResponse = bytes.replace(/1\.1 20.*\r\n/, '$&connection: close\r\n')
      const response = await gateway.sendMessage(undefined, key)
      const received = await response.text().catch(() => 'broken')
      expect([bytes, response.status, text && received]).toEqual([bytes, status, text])
    }
    rawResponse = 'HTTP/1.1 429 Too Many\r\nconnection: close\r\ncontent-length: 2\r\n\r\n{}'
    expect((await gateway.sendMessage({ model: 'claude-sonnet-4-6', data: 'x'.repeat(20_000_000) }, key)).status).toBe(
      429,
    )
  }

  expect(gateway.readLedgerRows()).toHaveLength(keys.length * (UNUSUAL_RESPONSES.length + 1))
})
