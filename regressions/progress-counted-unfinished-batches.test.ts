// A sweep counted a batch as finished when it was assigned to a worker, so it showed 100% while batches were still
// running.
import { expect, test } from 'vitest'
import { loadScenario } from '../world/catalog.ts'
import { runSweeps } from '../world/explore/pool.ts'

test('progress counts the batches that have finished', async () => {
  const scenario = await loadScenario('racing-mint')
  const sweeps = [1, 2].map((firstSeed) => ({ scenario, firstSeed, seedCount: 1 }))
  const fractions = []

  await runSweeps(sweeps, 2, { onProgress: (_runs, fraction) => fractions.push(fraction), onSweepComplete() {} })

  expect(fractions).toEqual([0.5, 1])
})
