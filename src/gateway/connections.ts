import type { Server } from 'node:http'
import type { Socket } from 'node:net'

/**
 * Returns a function that closes `server` gracefully: it stops accepting connections and closes each socket once it has
 * no open response. No request is rejected, because a load balancer retries a closed connection but not a 503.
 */
export function trackConnections(server: Server): () => Promise<void> {
  const openResponseCounts = new Map<Socket, number>()
  let onAllClosed: (() => void) | null = null

  function updateResponseCount(socket: Socket, delta: number): void {
    const previousCount = openResponseCounts.get(socket)
    if (previousCount === undefined) return
    openResponseCounts.set(socket, previousCount + delta)
    if (onAllClosed && previousCount + delta === 0) socket.destroySoon()
  }

  server.on('connection', (socket) => {
    openResponseCounts.set(socket, 0)
    socket.on('close', () => {
      openResponseCounts.delete(socket)
      if (openResponseCounts.size === 0) onAllClosed?.()
    })
  })
  server.prependListener('request', ({ socket }, response) => {
    if (onAllClosed) response.shouldKeepAlive = false
    updateResponseCount(socket, 1)
    response.on('close', () => updateResponseCount(socket, -1))
  })

  return () =>
    new Promise((resolve) => {
      onAllClosed = resolve
      // `server.close` calls this method, which treats an ended response as flushed and would disconnect a slow reader.
      server.closeIdleConnections = () => {}
      server.close()
      for (const socket of openResponseCounts.keys()) updateResponseCount(socket, 0)
      if (openResponseCounts.size === 0) resolve()
    })
}
