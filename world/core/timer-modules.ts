// Routes `node:timers`, `node:timers/promises` and `AbortSignal.timeout` to the global timers inside a world. Node
// implements them on its internal timer list, which the fake clock cannot reach.
import { syncBuiltinESMExports } from 'node:module'
import timers, { type TimerOptions } from 'node:timers'
import timerPromises from 'node:timers/promises'
import { isInWorld } from './real-io-detector.ts'

const TIMER_FUNCTION_NAMES = [
  'setTimeout',
  'setInterval',
  'setImmediate',
  'clearTimeout',
  'clearInterval',
  'clearImmediate',
] as const

function createAbortError(signal: AbortSignal): Error {
  const error = new Error('The operation was aborted', { cause: signal.reason })
  return Object.assign(error, { name: 'AbortError', code: 'ABORT_ERR' })
}

export function sleep(delayMs = 1, value?: unknown, { signal }: TimerOptions = {}): Promise<unknown> {
  if (signal?.aborted) return Promise.reject(createAbortError(signal))
  const { promise, resolve, reject } = Promise.withResolvers()
  const handleAbort = () => {
    clearTimeout(timer)
    reject(createAbortError(signal as AbortSignal))
  }
  const timer = setTimeout(() => {
    signal?.removeEventListener('abort', handleAbort)
    resolve(value)
  }, delayMs)
  signal?.addEventListener('abort', handleAbort, { once: true })
  return promise
}

async function* yieldAtInterval(intervalMs?: number, value?: unknown, options?: TimerOptions) {
  for (;;) yield await sleep(intervalMs, value, options)
}

function createTimeoutSignal(timeoutMs: number): AbortSignal {
  const controller = new AbortController()
  const reason = new DOMException('The operation was aborted due to timeout', 'TimeoutError')
  setTimeout(() => controller.abort(reason), timeoutMs)
  return controller.signal
}

type Replacement = [target: object, name: string, simulated: (...args: never[]) => unknown]

const REPLACEMENTS: readonly Replacement[] = [
  ...TIMER_FUNCTION_NAMES.map(
    (name): Replacement => [timers, name, (...args) => Reflect.apply(globalThis[name], undefined, args)],
  ),
  [timerPromises, 'setTimeout', sleep],
  [timerPromises, 'setImmediate', (value?: unknown, options?: TimerOptions) => sleep(0, value, options)],
  [timerPromises, 'setInterval', yieldAtInterval],
  [timerPromises.scheduler, 'wait', (delayMs: number, options?: TimerOptions) => sleep(delayMs, undefined, options)],
  [timerPromises.scheduler, 'yield', () => sleep(0)],
  [AbortSignal, 'timeout', createTimeoutSignal],
]

for (const [target, name, simulated] of REPLACEMENTS) {
  const dispatcher = new Proxy(Reflect.get(target, name), {
    apply: (real, receiver, args) => Reflect.apply(isInWorld() ? simulated : real, receiver, args),
  })
  Reflect.set(target, name, dispatcher)
}
syncBuiltinESMExports()
