import { vi } from 'vitest'

/** Retries `assertion` until it passes, for up to `timeout` milliseconds. */
export const waitUntil = (assertion, timeout = 30_000) => vi.waitFor(assertion, { timeout, interval: 50 })
