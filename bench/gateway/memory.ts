import { setTimeout as sleep } from 'node:timers/promises'
import { createClient, generateLoad, sendRequest } from './load.ts'
import { readMemoryMb, startProvider, stopProcess } from './processes.ts'
import type { ProxyLauncher } from './proxies.ts'
import { buildRequestBody } from './traffic.ts'

const OPEN_CONCURRENCY = 20
const HOLD_MS = 5000
const SOAK_STEPS = 5

/**
 * Opens `count` concurrent streams with 100 KB request bodies, keeps them open for `HOLD_MS`, then verifies each
 * response.
 */
export async function measureSlowStreams(startGateway: ProxyLauncher, count: number, seed: number): Promise<string[]> {
  const provider = await startProvider('slow')
  const running = await startGateway(provider.url)
  const idleMb = readMemoryMb(running.child, 'VmRSS')
  const body = buildRequestBody(100_000, true, seed)
  const streams: Array<Promise<boolean>> = []
  const openStreams = async () => {
    while (streams.length < count) {
      await new Promise<void>((resolve) => {
        const client = createClient(running)
        const isComplete = sendRequest(client, running, body, resolve).then(
          () => true,
          () => false,
        )
        streams.push(isComplete.finally(() => client.destroy().then(resolve)))
      })
    }
  }
  await Promise.all(Array.from({ length: OPEN_CONCURRENCY }, openStreams))
  await sleep(HOLD_MS)
  provider.child.send('release')
  const errorCount = (await Promise.all(streams)).filter((isComplete) => !isComplete).length
  const peakMb = readMemoryMb(running.child, 'VmHWM')
  if (errorCount === 0) await running.verifySpend?.(count)
  else process.exitCode = 1
  await stopProcess(running.child)
  await stopProcess(provider.child)
  return [count, errorCount, idleMb, peakMb, ((peakMb - idleMb) * 1000) / count].map((value) => value.toFixed(0))
}

/** Measures resident memory during `count` small requests, then the time to aggregate their ledger rows. */
export async function runSoakTest(
  startGateway: ProxyLauncher,
  stateDir: string,
  count: number,
  seed: number,
): Promise<string[][]> {
  const provider = await startProvider('json')
  let running = await startGateway(provider.url, stateDir)
  const load = { bodies: [buildRequestBody(1000, false, seed)], connections: 32 }
  const readMemoryCells = () =>
    (['VmRSS', 'VmHWM'] as const).map((field) => readMemoryMb(running.child, field).toFixed(0))
  const rows: string[][] = []
  let sentCount = 0
  for (let step = 0; step < SOAK_STEPS; step++) {
    sentCount += (await generateLoad(running, load, (startedCount) => startedCount < count / SOAK_STEPS)).length
    rows.push([`${sentCount.toLocaleString('en-US')} requests`, ...readMemoryCells()])
  }
  await stopProcess(running.child)
  running = await startGateway(provider.url, stateDir)
  for (const label of ['A restart, and a spend report on all of them', 'The same report again']) {
    const startMs = performance.now()
    await running.verifySpend?.(sentCount)
    rows.push([`${label} (${(performance.now() - startMs).toFixed(0)} ms)`, ...readMemoryCells()])
  }
  await stopProcess(running.child)
  await stopProcess(provider.child)
  return rows
}
