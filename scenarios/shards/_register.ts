import { test } from 'vitest'
import { listBuiltInScenarios, loadScenario } from '../../world/catalog.ts'
import { check } from '../../world/check.ts'
import { getTestOptions } from './_options.ts'

/** The number of test files in this directory. A test file runs on one worker, so one file would use one core. */
const SHARD_COUNT = 4

const firstSeed = Number(process.env.SIM_FIRST_SEED ?? 1)

/** Registers a test for every `SHARD_COUNT`th built-in scenario, starting at `shardIndex`. */
export function registerScenarioTests(shardIndex: number): void {
  const names = [...listBuiltInScenarios().keys()].filter((_, index) => index % SHARD_COUNT === shardIndex)
  test.each(names)('%s', async (name) => {
    await check(await loadScenario(name), {
      ...getTestOptions(name),
      seed: firstSeed,
      command: 'npm run sim --',
    })
  })
}
