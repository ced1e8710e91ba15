// Measures the CPU cost of a durable mint against a small proxied request, and restarts, by attempt count. Linux only.
import assert from 'node:assert/strict'
import { statSync } from 'node:fs'
import { join } from 'node:path'
import { createTempDirectory } from '../scenarios/real/support/hfroute.ts'
import { readCpuMicros, readMemoryMb, startProvider, stopProcess } from './gateway/processes.ts'
import { measureGetLatencyMs, mintKeys, sendRequests, startGateway } from './mint-fixture.ts'
import { printTable } from './table.ts'

const CAPACITY = 250_000
const CONNECTIONS = 32
const WARM_UP_COUNT = 6000
const SAMPLE_COUNT = 8000
const SEQUENTIAL_SAMPLE_COUNT = 2000
const ROUNDS = 8

const provider = await startProvider('json')
const env = { GATEWAY_STATE_DIR: createTempDirectory() }
let gateway = await startGateway(provider.url, env)
const token = (await mintKeys(gateway, 1, 1))?.token
let attemptCount = 1
const costRows: Array<Array<string | number>> = []
const restartRows: Array<Array<string | number>> = []

async function addAttempts(count: number, connections = CONNECTIONS): Promise<void> {
  await mintKeys(gateway, count, connections)
  attemptCount += count
}

async function measureCpuMicros(generateLoad: () => Promise<unknown>): Promise<number> {
  const startCpuMicros = readCpuMicros(gateway.child)
  await generateLoad()
  return readCpuMicros(gateway.child) - startCpuMicros
}

async function compareCosts(
  tableState: string,
  count: number,
  connections: number,
  mintBatch = addAttempts,
): Promise<void> {
  let [requestMicros, mintMicros] = [0, 0]
  // Interleave the two loads, so that CPU speed drift affects both equally.
  for (let round = 0; round < ROUNDS; round++) {
    requestMicros += (await measureCpuMicros(() => sendRequests(gateway, token, count / ROUNDS, connections))) / count
    mintMicros += (await measureCpuMicros(() => mintBatch(count / ROUNDS, connections))) / count
  }
  costRows.push([tableState, connections, mintMicros, requestMicros, `${(mintMicros / requestMicros).toFixed(2)}x`])
}

async function measureRestart(): Promise<void> {
  const peakBeforeMb = readMemoryMb(gateway.child, 'VmHWM')
  await stopProcess(gateway.child)
  const startMs = performance.now()
  gateway = await startGateway(provider.url, env)
  const logMb = statSync(join(env.GATEWAY_STATE_DIR, 'mint.jsonl')).size / 1e6
  const { child } = gateway
  restartRows.push([
    attemptCount,
    logMb,
    performance.now() - startMs,
    readCpuMicros(child) / 1000,
    readMemoryMb(child, 'VmHWM'),
    peakBeforeMb,
  ])
  await sendRequests(gateway, token, 1, 1)
}

async function measureCosts(tableState: string): Promise<void> {
  await sendRequests(gateway, token, WARM_UP_COUNT, CONNECTIONS)
  await addAttempts(WARM_UP_COUNT)
  await compareCosts(tableState, SAMPLE_COUNT, CONNECTIONS)
  await compareCosts(tableState, SEQUENTIAL_SAMPLE_COUNT, 1)
}

await measureRestart()
await measureCosts('nearly empty')
for (const fraction of [0.25, 0.5]) {
  await addAttempts(CAPACITY * fraction - attemptCount)
  await measureRestart()
}
await addAttempts(CAPACITY - attemptCount - WARM_UP_COUNT - SAMPLE_COUNT - SEQUENTIAL_SAMPLE_COUNT)
await measureCosts('taking its last attempts')
const mintExpectingHold = async (count: number, connections = 1) => {
  await mintKeys(gateway, count, connections, 'mint-capacity-exhausted')
}
await compareCosts('full: the mint is held', SAMPLE_COUNT, CONNECTIONS, mintExpectingHold)
await compareCosts('full: the mint is held', SEQUENTIAL_SAMPLE_COUNT, 1, mintExpectingHold)
await measureRestart()
assert.equal(attemptCount, CAPACITY)

const viewRows: Array<Array<string | number>> = []
for (const path of ['/healthz', '/metrics', '/control/v2/accounts', '/control/v2/routes/active']) {
  viewRows.push([path, await measureGetLatencyMs(gateway, path)])
}
await Promise.all([stopProcess(gateway.child), stopProcess(provider.child)])

printTable(['Attempt table', 'Connections', 'Mint, µs CPU', 'Small request, µs CPU', 'Ratio'], costRows)
printTable(
  ['Attempts, all with live keys', 'Log, MB', 'Restart, ms', 'CPU, ms', 'Peak, MB', 'Peak before it, MB'],
  restartRows,
)
printTable(['With a full table', 'ms'], viewRows)
