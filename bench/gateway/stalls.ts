import { once } from 'node:events'
import { connect } from 'node:net'
import { Client } from 'undici'
import { readThreadCpuMicros, startProvider, stopProcess } from './processes.ts'
import type { ProxyLauncher } from './proxies.ts'
import { MODEL } from './traffic.ts'

const MAX_VALUE_BYTES = 32 * 1024 * 1024 - 100
const repeatToLimit = (unit: string) => unit.repeat(Math.floor(MAX_VALUE_BYTES / Buffer.byteLength(unit)))
const buildJsonObject = (count: number, formatKey: (index: number) => string) =>
  `{${Array.from({ length: count }, (_, index) => `"${formatKey(index)}":0`)}}`

/** The JSON values that are most expensive to validate without exceeding any limit. */
const WORST_CASE_VALUES: Record<string, () => string> = {
  'An image': () => `"${repeatToLimit('QUJD')}"`,
  'Unicode escapes': () => `"${repeatToLimit('\\u00e9')}"`,
  'Small numbers': () => `[${repeatToLimit('1,')}1]`,
  'One number': () => repeatToLimit('1'),
  'Nested lists': () => `[${repeatToLimit(`${'['.repeat(510)}${']'.repeat(510)},`)}1]`,
  'A million escaped keys in one object': () => buildJsonObject(999_990, (index) => `\\u00e9${index}`.padEnd(27, 'k')),
  'Long keys that differ at the end': () => buildJsonObject(500, (index) => 'é'.repeat(32_000) + index),
}

/** Measures how long one worst-case request body delays `/healthz`. On a loaded machine, use the CPU time column. */
export async function measureStalls(startGateway: ProxyLauncher): Promise<string[][]> {
  const provider = await startProvider('json')
  const { child, url, headers } = await startGateway(provider.url)
  const healthClient = new Client(url)
  const requestHead = `POST /v1/messages HTTP/1.1\r\nhost: bench\r\ncontent-type: application/json\r\nauthorization: ${headers.authorization}`

  async function measureStall(name: string, framingHeader: string, body: string): Promise<string[]> {
    const bytes = Buffer.from(`${requestHead}\r\n${framingHeader}\r\n\r\n${body}`)
    const socket = connect(Number(new URL(url).port), '127.0.0.1')
    let status = ''
    let maxLatencyMs = 0
    let maxCpuMicros = 0
    const startMs = performance.now()
    socket.write(bytes)
    void once(socket, 'data').then(([response]) => {
      status = String(response).slice(9, 12)
    })
    while (status === '') {
      const probeStartMs = performance.now()
      const probeStartCpuMicros = readThreadCpuMicros(child)
      await (await healthClient.request({ method: 'GET', path: '/healthz' })).body.dump()
      maxLatencyMs = Math.max(maxLatencyMs, performance.now() - probeStartMs)
      maxCpuMicros = Math.max(maxCpuMicros, readThreadCpuMicros(child) - probeStartCpuMicros)
    }
    socket.destroy()
    return [
      name,
      (bytes.length / 1e6).toFixed(0),
      status,
      (performance.now() - startMs).toFixed(0),
      maxLatencyMs.toFixed(0),
      (maxCpuMicros / 1000).toFixed(0),
    ]
  }

  const buildBody = (value: string) => `{"model":"${MODEL}","a":${value}}`
  const rows: string[][] = []
  for (const [name, buildValue] of Object.entries(WORST_CASE_VALUES)) {
    const body = buildBody(buildValue())
    rows.push(await measureStall(name, `content-length: ${Buffer.byteLength(body)}`, body))
  }
  const oneByteChunks = `${buildBody(`"${'x'.repeat(2_000_000)}"`).replace(/./g, '1\r\n$&\r\n')}0\r\n\r\n`
  rows.push(await measureStall('HTTP chunks of one byte', 'transfer-encoding: chunked', oneByteChunks))
  await healthClient.close()
  await stopProcess(child)
  await stopProcess(provider.child)
  return rows
}
