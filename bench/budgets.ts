// Measures what budgets add to the CPU time of an agent-sized request on the disk store, and the time of a backfill.
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { createTempDirectory, getHfroutePath } from '../scenarios/real/support/hfroute.ts'
import { createGatewayLauncher, listBudgets, MATCHING_BUDGETS, setBudgets } from './gateway/hfroute.ts'
import { computeQuantile, generateLoad } from './gateway/load.ts'
import { readCpuMicros, readMemoryMb, startProvider, stopProcess } from './gateway/processes.ts'
import type { RunningProxy } from './gateway/proxies.ts'
import { buildRequestBody } from './gateway/traffic.ts'

const PER_KEY_COUNT = 100_000
const WARM_UP_REQUESTS = 3000
const REQUESTS_PER_ROUND = 300

const { values } = parseArgs({ options: { rounds: { type: 'string', default: '15' } } })

const OTHER_BUDGETS = Array.from({ length: 997 }, (_, index) => ({
  id: `other-${index}`,
  limit_usd: 100,
  match: { repo_ids: [`team-${index}/*`], models: ['claude-*'] },
}))

async function printDuration(
  label: string,
  gateway: RunningProxy,
  run: (gateway: RunningProxy) => Promise<unknown>,
): Promise<void> {
  const [startMs, startMicros] = [performance.now(), readCpuMicros(gateway.child)]
  await run(gateway)
  const cpuMs = (readCpuMicros(gateway.child) - startMicros) / 1000
  console.log(`${label}: ${Math.round(performance.now() - startMs)} ms, with ${Math.round(cpuMs)} ms of CPU`)
}

const provider = await startProvider('burst')
const startGateway = createGatewayLauncher(getHfroutePath(), createTempDirectory(), { budgets: [] })
const load = { bodies: [1, 2, 3, 4].map((seed) => buildRequestBody(100_000, true, seed)), connections: 8 }
const sendRequests = (gateway: RunningProxy, count: number) =>
  generateLoad(gateway, load, (startedCount) => startedCount < count)

const [baselineDirectory, keysDirectory] = [createTempDirectory(), createTempDirectory()]
const baseline = await startGateway(provider.url, baselineDirectory)
await sendRequests(baseline, 1)
const row = JSON.parse(readFileSync(join(baselineDirectory, 'requests.jsonl'), 'utf8'))
const lines = Array.from({ length: PER_KEY_COUNT }, (_, index) =>
  JSON.stringify({ ...row, request_id: `row-${index}`, principal: { ...row.principal, issue_number: index + 1 } }),
)
writeFileSync(join(keysDirectory, 'requests.jsonl'), `${lines.join('\n')}\n`)

const [threeBudgets, manyBudgets] = [await startGateway(provider.url), await startGateway(provider.url)]
const manyKeys = await startGateway(provider.url, keysDirectory)
await setBudgets(threeBudgets, MATCHING_BUDGETS)
await printDuration('Setting 1,000 budgets', manyBudgets, (gateway) =>
  setBudgets(gateway, [...MATCHING_BUDGETS, ...OTHER_BUDGETS]),
)
await printDuration('Listing 1,000 budgets', manyBudgets, listBudgets)
await printDuration('Counting 100,000 earlier rows', manyKeys, (gateway) => setBudgets(gateway, MATCHING_BUDGETS))
await printDuration('Listing the top 100 of 100,000 keys', manyKeys, listBudgets)

const variants = Object.entries({
  'No budget': baseline,
  '3 matching budgets': threeBudgets,
  '1,000 budgets, 3 matching': manyBudgets,
  '3 budgets, 100,000 `per` keys': manyKeys,
}).map(([label, gateway]) => ({ label, gateway, cpuMicros: [] as number[] }))
for (const { gateway } of variants) await sendRequests(gateway, WARM_UP_REQUESTS)
// The variants alternate, so that a change in the machine's load affects all of them.
for (let round = 0; round < Number(values.rounds); round++) {
  for (const { gateway, cpuMicros } of variants) {
    const startMicros = readCpuMicros(gateway.child)
    await sendRequests(gateway, REQUESTS_PER_ROUND)
    cpuMicros.push((readCpuMicros(gateway.child) - startMicros) / REQUESTS_PER_ROUND)
  }
}

console.log('\n| Budgets | CPU µs a request | Of no budget | Peak MB |\n| --- | --: | --: | --: |')
for (const { label, gateway, cpuMicros } of variants) {
  const ratios = cpuMicros.map((micros, round) => micros / (variants[0]?.cpuMicros[round] ?? Number.NaN))
  const cells = [computeQuantile(cpuMicros, 0.5).toFixed(0), computeQuantile(ratios, 0.5).toFixed(2)]
  console.log(`| ${label} | ${cells.join(' | ')} | ${readMemoryMb(gateway.child, 'VmHWM').toFixed(0)} |`)
}
await Promise.all([provider, ...variants.map(({ gateway }) => gateway)].map(({ child }) => stopProcess(child)))
