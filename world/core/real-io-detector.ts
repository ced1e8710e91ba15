import { AsyncLocalStorage, createHook } from 'node:async_hooks'
import { guardRealIo } from './real-io-guard.ts'

// These async resource types complete without I/O. Any other type is a real timer, file, socket or thread.
const ALLOWED_RESOURCE_TYPES = new Set([
  'TickObject',
  'Microtask',
  'HTTPINCOMINGMESSAGE',
  'HTTPCLIENTREQUEST',
  'UNDICI_REQUEST',
  'STREAM_END_OF_STREAM',
])

const monitoredScope = new AsyncLocalStorage<true>()

/**
 * Monitors only the async context of `action`. The rest of the process, such as a loader or test runner, does real I/O.
 */
export const runMonitored = <Result>(action: () => Result): Result => monitoredScope.run(true, action)

let activeDetector: RealIoDetector | null = null

/** Whether the calling code belongs to the running world, and is not inside `runUnmonitored`. */
export const isInWorld = (): boolean => activeDetector?.isSuspended === false && monitoredScope.getStore() === true

guardRealIo({
  isGuarded: isInWorld,
  onBlocked: (name, error) => activeDetector?.onRealIo(name, String(error.stack)),
})

/**
 * Reports real I/O in a world. File, socket and subprocess calls are blocked before they run; any other real async
 * resource is reported when it is created.
 */
export class RealIoDetector {
  readonly onRealIo: (name: string, message: string) => void
  isSuspended = false
  readonly #hook

  constructor(onRealIo: RealIoDetector['onRealIo']) {
    this.onRealIo = onRealIo
    activeDetector = this
    this.#hook = createHook({
      trackPromises: false,
      init: (_id, type) => {
        if (this.isSuspended || ALLOWED_RESOURCE_TYPES.has(type) || !monitoredScope.getStore()) return
        const stack = new Error().stack ?? ''
        // Synchronous zlib calls also create a resource, but they do not use the thread pool.
        if (type !== 'ZLIB' || !/\bsyncBufferWrapper/.test(stack))
          onRealIo(type, `a real ${type} escaped the fake clock\n${stack}`)
      },
    }).enable()
  }

  /** Runs `action` with detection suspended, for the simulator's own use of the real event loop. */
  runUnmonitored<Result>(action: () => Result): Result {
    this.isSuspended = true
    try {
      return action()
    } finally {
      this.isSuspended = false
    }
  }

  stop(): void {
    activeDetector = null
    this.#hook.disable()
  }
}
