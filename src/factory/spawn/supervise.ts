import type { Readable } from 'node:stream'
import { finished } from 'node:stream/promises'
import { withTimeout } from '../../io/time.ts'
import type { Child, Clock, ExitStatus } from '../../ports.ts'
import type { OutputListener, RunOptions, TerminationReason } from './types.ts'

const KILL_GRACE_MS = 5000
const DRAIN_TIMEOUT_MS = 2000
const MAX_COLLECTED_CHARACTERS = 64 * 1024 * 1024

export interface SupervisedProcess {
  exit: ExitStatus
  terminationReason: TerminationReason
  /** Waits for the listeners to consume the remaining output. Rethrows the first error that a callback threw. */
  collectOutput(): Promise<{ stdout: string; stderr: string }>
}

/**
 * Writes the input of `child`, reads its output and enforces its timeout. Resolves when it exits, even if a callback
 * throws or hangs.
 */
export async function superviseChild(clock: Clock, child: Child, options: RunOptions): Promise<SupervisedProcess> {
  let terminationReason: TerminationReason = 'exited'
  let isRunning = true
  let callbackFailure: { error: unknown } | undefined
  using timers = new DisposableStack()

  const terminateChild = (reason: TerminationReason) => {
    if (terminationReason !== 'exited') return
    terminationReason = reason
    if (!isRunning) return
    child.signal('SIGTERM')
    timers.defer(clock.setTimeout(KILL_GRACE_MS, () => child.signal('SIGKILL')))
  }
  const cancelChild = () => terminateChild('cancelled')
  const handleCallbackError = (error: unknown) => {
    callbackFailure ??= { error }
    cancelChild()
  }

  const readStream = (stream: Readable | undefined, listener: OutputListener | undefined) => {
    let collected = ''
    let characterCount = 0
    const collectText = (text: string) => {
      characterCount += text.length
      if (characterCount > MAX_COLLECTED_CHARACTERS) terminateChild('output-limit')
      else collected += text
    }
    const drainStream = stream && pipeToListener(clock, stream, listener ?? collectText, handleCallbackError)
    return async () => {
      await drainStream?.()
      return collected
    }
  }
  const readers = [readStream(child.pipes?.stdout, options.onStdout), readStream(child.pipes?.stderr, options.onStderr)]
  // A child may exit without reading its input.
  child.pipes?.stdin.on('error', () => {}).end(options.input)

  const { timeoutSeconds, signal } = options
  if (timeoutSeconds) timers.defer(clock.setTimeout(timeoutSeconds * 1000, () => terminateChild('timed-out')))
  signal?.addEventListener('abort', cancelChild)
  if (signal?.aborted) cancelChild()
  try {
    options.onLaunch?.({ signal: (name) => child.signal(name) })
  } catch (error) {
    handleCallbackError(error)
  }

  const exit = await child.exited.finally(() => {
    isRunning = false
    signal?.removeEventListener('abort', cancelChild)
  })
  return {
    exit,
    get terminationReason() {
      return terminationReason
    },
    async collectOutput() {
      const [stdout = '', stderr = ''] = await Promise.all(readers.map((finishReading) => finishReading()))
      if (callbackFailure) throw callbackFailure.error
      return { stdout, stderr }
    },
  }
}

/**
 * Passes chunks of `stream` to `listener` sequentially. Returns a function that drains `stream` after the child exits.
 */
function pipeToListener(
  clock: Clock,
  stream: Readable,
  listener: OutputListener,
  handleCallbackError: (error: unknown) => void,
) {
  let pendingDelivery: Promise<unknown> = Promise.resolve()
  const streamFinished = finished(stream, { writable: false }).catch(() => {})
  stream.setEncoding('utf8').on('data', (text: string) => {
    stream.pause()
    pendingDelivery = pendingDelivery
      .then(() => listener(text))
      .catch(handleCallbackError)
      .then(() => stream.resume())
  })
  return async () => {
    // A detached process may keep the pipe open. Stop after `DRAIN_TIMEOUT_MS` without data; time spent in `listener`
    // is not counted.
    for (let awaitedDelivery: unknown; awaitedDelivery !== pendingDelivery; ) {
      awaitedDelivery = pendingDelivery
      await pendingDelivery
      await withTimeout(clock, DRAIN_TIMEOUT_MS, streamFinished)
    }
    stream.destroy()
  }
}
