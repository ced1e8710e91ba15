import type { Clock } from '../ports.ts'

// Node fires a timer with a longer delay immediately.
const MAX_TIMER_MS = 2 ** 31 - 1

export const nodeClock: Clock = {
  nowMs: () => Date.now(),
  // The same clock as `performance.now()`, whose first use loads eight internal modules.
  monotonicMs: () => process.uptime() * 1000,
  setTimeout(delayMs, callback) {
    const timer = setTimeout(callback, Math.min(delayMs, MAX_TIMER_MS))
    return () => clearTimeout(timer)
  },
  setImmediate: (callback) => void setImmediate(callback),
}
