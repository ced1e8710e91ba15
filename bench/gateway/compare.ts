import { DEFAULT_API } from '../../src/protocol/api.ts'
import { API_TRAFFIC } from './api-traffic.ts'
import { computeQuantile, generateTimedLoad } from './load.ts'
import { type ProviderMode, readCpuMicros, readMemoryMb, startProvider, stopProcess } from './processes.ts'
import type { ProxyLauncher } from './proxies.ts'
import { buildRequestBody } from './traffic.ts'

export const WORKLOADS = {
  small: { sizeBytes: 1000, responseMode: 'json', connections: 32 },
  agent: { sizeBytes: 100_000, responseMode: 'burst', connections: 32 },
  large: { sizeBytes: 1_000_000, responseMode: 'burst', connections: 8 },
  paced: { sizeBytes: 100_000, responseMode: 'paced', connections: 100, rampMs: 1000 },
} satisfies Record<string, { sizeBytes: number; responseMode: ProviderMode; connections: number; rampMs?: number }>

export type WorkloadName = keyof typeof WORKLOADS

export interface BenchmarkOptions {
  seed: number
  rounds: number
  roundSeconds: number
}

const DISTINCT_BODY_COUNT = 16
const WARM_UP_ROUNDS = 2

/**
 * Returns the table rows for workload `name`. Each round runs all `proxies`, so that CPU speed drift affects them
 * equally.
 */
export async function compareProxies(
  name: WorkloadName,
  proxies: Map<string, ProxyLauncher>,
  options: BenchmarkOptions,
): Promise<string[][]> {
  const { sizeBytes, responseMode, ...connectionOptions } = WORKLOADS[name]
  const buildBody = (_: unknown, index: number) =>
    buildRequestBody(sizeBytes, responseMode !== 'json', options.seed + index)
  const bodies = Array.from({ length: DISTINCT_BODY_COUNT }, buildBody)
  const provider = await startProvider(responseMode)
  const entries = []
  for (const [label, startProxy] of proxies) {
    const running = await startProxy(provider.url)
    const load = { ...connectionOptions, bodies: bodies.map(API_TRAFFIC[running.api ?? DEFAULT_API].convertBody) }
    const warmUpLatenciesMs = await generateTimedLoad(running, load, options.roundSeconds * WARM_UP_ROUNDS)
    entries.push({
      label,
      running,
      load,
      requests: warmUpLatenciesMs.length,
      micros: [] as number[],
      latenciesMs: [] as number[][],
    })
  }
  for (let round = 0; round < options.rounds; round++) {
    for (const entry of entries) {
      const startCpuMicros = readCpuMicros(entry.running.child)
      const latenciesMs = await generateTimedLoad(entry.running, entry.load, options.roundSeconds)
      entry.micros.push((readCpuMicros(entry.running.child) - startCpuMicros) / latenciesMs.length)
      entry.latenciesMs.push(latenciesMs)
      entry.requests += latenciesMs.length
    }
  }
  const rows: string[][] = []
  for (const { label, running, requests, micros, latenciesMs } of entries) {
    const median = computeQuantile(micros, 0.5)
    const portkeyEntry = entries.find(
      (entry) => entry.label.startsWith('Portkey') && entry.running.api === (running.api ?? DEFAULT_API),
    )
    const portkeyMicros = computeQuantile(portkeyEntry?.micros ?? [], 0.5)
    rows.push([
      name,
      label,
      `${median.toFixed(0)} (${Math.min(...micros).toFixed(0)} to ${Math.max(...micros).toFixed(0)})`,
      portkeyMicros ? `${(portkeyMicros / median).toFixed(1)}x` : '',
      [0.5, 0.99].map((fraction) => computeQuantile(latenciesMs.flat(), fraction).toFixed(1)).join(' / '),
      readMemoryMb(running.child, 'VmHWM').toFixed(0),
    ])
    await running.verifySpend?.(requests)
    await stopProcess(running.child)
  }
  await stopProcess(provider.child)
  return rows
}
