// Measures MockWorld throughput with invariants and real I/O detection enabled.
import { loadScenario } from '../world/catalog.ts'
import { check } from '../world/check.ts'
import type { NamedScenario } from '../world/scenario.ts'

const DAY_MS = 86_400_000

async function measureCpuSeconds(scenario: NamedScenario, seeds: number): Promise<number> {
  const startUsage = process.cpuUsage()
  await check(scenario, { seeds, seed: Date.now() % 1e9 })
  const { user, system } = process.cpuUsage(startUsage)
  return (user + system) / 1e6
}

const idleDay: NamedScenario = {
  name: 'idle-day',
  guarantee: 'A gateway and a factory that have served a spawn sit idle for a day.',
  async run({ factory, sleep }) {
    await factory.start()
    await factory.spawn()
    await sleep(DAY_MS)
  },
}

console.log('| Scenario | Seeds | CPU seconds | Seeds per CPU-second |\n|---|--:|--:|--:|')
for (const [scenario, seeds] of [
  [await loadScenario('racing-mint@file'), 1000],
  [await loadScenario('swarm@file'), 300],
  [await loadScenario('swarm@postgres'), 60],
  [await loadScenario('store-swarm@file'), 1000],
  [idleDay, 50],
] as const) {
  const seconds = await measureCpuSeconds(scenario, seeds)
  console.log(`| ${scenario.name} | ${seeds} | ${seconds.toFixed(1)} | ${(seeds / seconds).toFixed(0)} |`)
}
