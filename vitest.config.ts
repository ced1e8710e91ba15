import { defineConfig } from 'vitest/config'

const TEST_TIMEOUT_MS = 120_000
const SCENARIO_TESTS = ['scenarios/shards/*.test.ts']
/** Tests that need JSX transformed, or that observe which modules are loaded. */
const ISOLATED_TESTS = ['{src,regressions}/**/*.test.tsx', 'src/io/document/document.test.ts']

/** Node loads each module once per worker. Transforming and reloading them for each file costs more than most tests. */
const SHARED_MODULES = {
  testTimeout: TEST_TIMEOUT_MS,
  isolate: false,
  experimental: { viteModuleRunner: false, nodeLoader: false },
}

export default defineConfig({
  test: {
    // The default leaves one core unused, which is half of a CI machine.
    maxWorkers: '100%',
    projects: [
      { test: { ...SHARED_MODULES, name: 'scenarios', include: SCENARIO_TESTS } },
      {
        test: {
          ...SHARED_MODULES,
          name: 'unit',
          include: ['{src,world,scenarios,regressions,docs}/**/*.test.ts'],
          exclude: ['scenarios/real/**', ...SCENARIO_TESTS, ...ISOLATED_TESTS],
        },
      },
      { test: { name: 'isolated', include: ISOLATED_TESTS, testTimeout: TEST_TIMEOUT_MS } },
    ],
  },
})
