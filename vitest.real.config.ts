import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    include: ['scenarios/real/**/*.test.ts'],
    globalSetup: ['scenarios/real/support/build.ts'],
    // Each file starts its own servers, browser or database, so more workers would overload a small machine.
    maxWorkers: 2,
    testTimeout: 300_000,
    hookTimeout: 300_000,
  },
})
