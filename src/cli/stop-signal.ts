const STOP_SIGNALS = ['SIGINT', 'SIGTERM'] as const

/** Resolves on the next SIGINT or SIGTERM. Unless it is called again, a further signal terminates the process. */
export const waitForStopSignal = (): Promise<void> =>
  new Promise((resolve) => {
    const handleSignal = () => {
      for (const signal of STOP_SIGNALS) process.off(signal, handleSignal)
      resolve()
    }
    for (const signal of STOP_SIGNALS) process.on(signal, handleSignal)
  })

export interface SignalledServer {
  close(): Promise<unknown>
  abort(): Promise<unknown>
  reload(): Promise<unknown>
}

/**
 * Runs the server that `startup` resolves to until it has stopped. SIGHUP reloads it, the first SIGINT or SIGTERM
 * drains it, the second aborts the drain, and the third terminates the process. A signal during `startup` acts after it.
 */
export async function serveUntilSignalled(startup: Promise<SignalledServer>): Promise<void> {
  const stopRequested = Promise.withResolvers<void>()
  // Errors are ignored here, because `startup` and `close` are awaited below.
  const callServer = (method: 'abort' | 'reload') => void startup.then((server) => server[method]()).catch(() => {})
  let stopSignalCount = 0

  function handleStopSignal(): void {
    stopRequested.resolve()
    if (++stopSignalCount === 1) return
    for (const signal of STOP_SIGNALS) process.off(signal, handleStopSignal)
    callServer('abort')
  }

  process.on('SIGHUP', () => callServer('reload'))
  for (const signal of STOP_SIGNALS) process.on(signal, handleStopSignal)
  const server = await startup
  await stopRequested.promise
  await server.close()
}
