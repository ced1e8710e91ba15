import { execSync } from 'node:child_process'
import { cpus } from 'node:os'
import { parseArgs } from 'node:util'
import { createTempDirectory, getHfroutePath } from '../scenarios/real/support/hfroute.ts'
import { API_NAMES } from '../src/protocol/api.ts'
import { compareProxies, WORKLOADS, type WorkloadName } from './gateway/compare.ts'
import { createGatewayLauncher } from './gateway/hfroute.ts'
import { measureSlowStreams, runSoakTest } from './gateway/memory.ts'
import { createNginxLauncher, createPortkeyLauncher, type ProxyLauncher, startPipeProxy } from './gateway/proxies.ts'
import { measureStalls } from './gateway/stalls.ts'
import { printHeading, printRow } from './table.ts'

const BENCHMARK_NAMES = [...Object.keys(WORKLOADS), 'apis', 'streams', 'soak', 'stalls']
const COMPARISON_TITLES = [
  'Workload',
  'Proxy',
  'CPU µs a request',
  'Less than Portkey',
  'Latency ms, p50 / p99',
  'Peak MB',
]
const RESERVED_DESCRIPTORS = 100

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    seed: { type: 'string', default: String(Date.now() % 1e6) },
    rounds: { type: 'string', default: '3' },
    seconds: { type: 'string', default: '2' },
    alone: { type: 'boolean', default: false },
    // The `dist/cli/main.js` of an earlier build.
    baseline: { type: 'string' },
  },
})
if (process.platform !== 'linux') throw new Error('The benchmark reads CPU time and memory from /proc: it needs Linux.')
if (!positionals.every((name) => BENCHMARK_NAMES.includes(name)))
  throw new Error(`Each argument must be one of ${BENCHMARK_NAMES.join(', ')}.`)
const benchmarkNames = positionals.length > 0 ? positionals : BENCHMARK_NAMES
const options = { seed: Number(values.seed), rounds: Number(values.rounds), roundSeconds: Number(values.seconds) }

function printRows(rows: string[][]): void {
  for (const cells of rows) printRow(...cells)
}

const tempDirectory = createTempDirectory()
const startGateway = createGatewayLauncher(getHfroutePath(), tempDirectory)
const gateways = new Map([['hfroute', startGateway]])
if (values.baseline)
  gateways.set('Baseline', createGatewayLauncher(values.baseline, tempDirectory, { isBaseline: true }))
console.log(`Node ${process.versions.node}, ${cpus().length} × ${cpus()[0]?.model}, seed ${options.seed}`)

const workloads = benchmarkNames.filter((name): name is WorkloadName => name in WORKLOADS)
if (workloads.length > 0) {
  const proxies = new Map(gateways)
  if (!values.alone) {
    proxies.set('Portkey', createPortkeyLauncher()).set('Node pipe', startPipeProxy)
    const startNginx = createNginxLauncher(tempDirectory)
    if (startNginx) proxies.set('nginx', startNginx)
    else console.log('Skipping nginx: it is not installed.')
  }
  printHeading(...COMPARISON_TITLES)
  for (const name of workloads) printRows(await compareProxies(name, proxies, options))
}

if (benchmarkNames.includes('apis')) {
  const proxies = new Map<string, ProxyLauncher>()
  for (const api of API_NAMES) {
    proxies.set(`hfroute, ${api}`, createGatewayLauncher(getHfroutePath(), tempDirectory, { api }))
    if (!values.alone) proxies.set(`Portkey, ${api}`, createPortkeyLauncher(api))
  }
  printHeading(...COMPARISON_TITLES)
  for (const name of ['small', 'agent'] as const) printRows(await compareProxies(name, proxies, options))
}

if (benchmarkNames.includes('streams')) {
  // The gateway has two sockets open for each stream.
  const maxStreams = Math.floor((Number(execSync('ulimit -Hn')) - RESERVED_DESCRIPTORS) / 2) || 10_000
  printHeading('Proxy', 'Streams at once', 'Errors', 'Idle MB', 'Peak MB', 'KB a stream')
  for (const count of [1000, 10_000])
    for (const [label, startProxy] of gateways)
      printRow(label, ...(await measureSlowStreams(startProxy, Math.min(count, maxStreams), options.seed)))
}

if (benchmarkNames.includes('soak')) {
  printHeading('After', 'Resident MB', 'Peak MB')
  printRows(await runSoakTest(startGateway, createTempDirectory(), 1_000_000, options.seed))
}

if (benchmarkNames.includes('stalls')) {
  printHeading(
    'Body',
    'MB',
    'Status',
    'Answered in ms',
    'Longest wait of another request, ms',
    'Most CPU ms in one wait',
  )
  printRows(await measureStalls(startGateway))
}
