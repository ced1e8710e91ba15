import type { Server } from 'node:http'
import type { Socket } from 'node:net'
import { Agent } from 'undici'
import type { Address, Network } from '../../src/ports.ts'
import type { SimulationContext } from '../core/context.ts'
import type { Process } from '../core/process.ts'
import { drainMicrotasks } from '../core/scheduler.ts'
import { createSystemError } from '../disk/operation.ts'
import { type Exchange, observeExchange } from './exchange.ts'
import { chooseNetworkDelayMs } from './pipe.ts'
import { SimSocket } from './socket.ts'

const FIRST_EPHEMERAL_PORT = 40_000
const MAX_DISPOSE_ROUNDS = 8
const CONNECT_TIMEOUT_MS = 10_000

const isLoopback = (host: string) => /^(localhost|127\..*|\[?::1\]?)$/.test(host)

// `net.Server` counts connections in these internal fields, and `close` waits until the count is zero.
type ListeningServer = Server & { _handle: unknown; _connections: number; _emitCloseIfDrained(): void }

export type ExchangeMatcher = (exchange: Exchange) => boolean

/** Connects real `node:http` servers and clients through in-memory sockets. A host's name is its address. */
export class SimNetwork {
  /** Every request that has reached a server. */
  readonly exchanges: Exchange[] = []
  readonly #context: SimulationContext
  readonly #listeners = new Map<string, { server: ListeningServer; process: Process; loopbackOnly: boolean }>()
  readonly #servers: Server[] = []
  readonly #sockets = new Set<SimSocket>()
  readonly #partitions = new Set<string>()
  readonly #loopbackOwners = new Map<string, string>()
  readonly #interceptors = new Set<{ match: ExchangeMatcher; onMatch(socket: SimSocket): void }>()

  constructor(context: SimulationContext) {
    this.#context = context
  }

  createNetworkPort(process: Process): Network {
    return {
      listen: async (server, address) => this.listen(process, server, address),
      connect: (url) => this.#connectSocket(this.#createSocket(process, 'client'), url.hostname, url.port),
      createSocket: () => {
        const socket = this.#createSocket(process, 'client')
        return Object.assign(socket, {
          connect: (port: number, host: string) => this.#connectSocket(socket, host, `${port}`),
        })
      },
      createUpstreamDispatcher: async ({ agent }) =>
        new Agent({
          ...agent,
          connect: ({ hostname, port }, callback) => {
            const socket = this.#connectSocket(this.#createSocket(process, 'client'), hostname, port)
            const handleError = (error: Error) => callback(error, null)
            socket.once('error', handleError)
            socket.once('connect', () => callback(null, socket.off('error', handleError) as unknown as Socket))
          },
        }),
    }
  }

  /** Lets host `guest` reach the loopback of host `owner`, like a local browser that survives crashes of `owner`. */
  shareLoopback(guest: string, owner: string): void {
    this.#loopbackOwners.set(guest, owner)
  }

  /** Blocks traffic between the two hosts until `heal`. Their connections stay open. */
  partition(firstHost: string, secondHost: string): void {
    this.#context.recordEvent('fault', firstHost, `cut off from ${secondHost}`)
    this.#partitions.add(`${firstHost} ${secondHost}`).add(`${secondHost} ${firstHost}`)
  }

  /** Removes every partition, hold and interceptor. */
  heal(): void {
    this.#partitions.clear()
    this.#interceptors.clear()
    for (const { outbound } of this.#sockets) {
      if (outbound) outbound.isHeld = false
      outbound?.scheduleDelivery()
    }
  }

  /** The server handles the next matching request, but the connection is reset instead of sending the response. */
  loseReply(match: ExchangeMatcher): void {
    const handleMatch = (socket: SimSocket) => {
      socket.shouldResetOnNextWrite = true
    }
    this.#interceptors.add({ match, onMatch: handleMatch })
  }

  /**
   * The server handles the next matching request, but the response is withheld until `release`. `arrived` resolves once
   * the server has written it.
   */
  holdReply(match: ExchangeMatcher): { arrived: Promise<void>; release(): void } {
    let releaseHold = () => void this.#interceptors.delete(interceptor)
    let notifyArrival = () => {}
    const handleMatch = ({ outbound, process }: SimSocket) => {
      if (!outbound) return
      const heldExchange = this.exchanges.at(-1)
      this.#context.recordEvent(
        'fault',
        process.host.name,
        `the response to ${heldExchange?.method} ${heldExchange?.url} is held`,
      )
      this.#context.on('response', (exchange) => exchange === heldExchange && notifyArrival())
      outbound.isHeld = true
      releaseHold = () => {
        outbound.isHeld = false
        outbound.scheduleDelivery()
      }
    }
    const interceptor = { match, onMatch: handleMatch }
    this.#interceptors.add(interceptor)
    const arrived = new Promise<void>((resolve) => {
      notifyArrival = resolve
    })
    return { arrived, release: () => releaseHold() }
  }

  /** Frees the HTTP parsers and timers of terminated processes, which Node never garbage-collects. */
  async dispose(): Promise<void> {
    for (const server of this.#servers) server.close()
    // A `close` handler may open a new connection.
    for (let round = 0; round < MAX_DISPOSE_ROUNDS && this.#sockets.size > 0; round++) {
      for (const socket of [...this.#sockets]) socket.dispose()
      this.#sockets.clear()
      await drainMicrotasks()
    }
  }

  listen(process: Process, server: Server, { host, port: requestedPort }: Address): Address {
    const port = requestedPort || FIRST_EPHEMERAL_PORT + this.#servers.length
    const key = `${process.host.name}:${port}`
    if (this.#listeners.has(key)) throw createSystemError('EADDRINUSE', 'listen')
    const listener = { server: server as ListeningServer, process, loopbackOnly: isLoopback(host) }
    const removeListener = () => this.#listeners.get(key) === listener && this.#listeners.delete(key)
    if (process.isAlive) this.#listeners.set(key, listener)
    this.#servers.push(server)
    process.onExit(removeListener)
    listener.server._handle = { close: removeListener }

    server.prependListener('request', (incoming, outgoing) => {
      const exchange = observeExchange(this.exchanges.length + 1, incoming, outgoing)
      this.exchanges.push(exchange)
      const interceptor = [...this.#interceptors].find(({ match }) => match(exchange))
      if (interceptor && this.#interceptors.delete(interceptor))
        interceptor.onMatch(incoming.socket as unknown as SimSocket)
    })
    // `closeAllConnections` is a no-op without this event. The event starts a real timer, which `close` stops.
    this.#context.realIoDetector.runUnmonitored(() => server.emit('listening'))
    return { host: host === 'localhost' ? '127.0.0.1' : host, port }
  }

  #connectSocket(socket: SimSocket, hostname: string, port: string): SimSocket {
    const { process } = socket
    const target = isLoopback(hostname) ? (this.#loopbackOwners.get(process.host.name) ?? process.host.name) : hostname
    const isPartitioned = () => this.#partitions.size > 0 && this.#partitions.has(`${process.host.name} ${target}`)
    const tryConnect = (waitedMs: number) => {
      if (socket.destroyed) return
      if (isPartitioned()) {
        if (waitedMs >= CONNECT_TIMEOUT_MS) socket.destroy(createSystemError('ETIMEDOUT', 'connect'))
        else process.ports.clock.setTimeout(1000, () => tryConnect(waitedMs + 1000))
        return
      }
      const listener = this.#listeners.get(`${target}:${port || 80}`)
      if (!listener || (listener.loopbackOnly && !isLoopback(hostname))) {
        this.#context.recordEvent('message', process.host.name, 'connection refused', target)
        socket.destroy(createSystemError('ECONNREFUSED', 'connect'))
        return
      }
      const { server } = listener
      const accepted = this.#createSocket(listener.process, 'server')
      server._connections++
      accepted.once('close', () => {
        server._connections--
        server._emitCloseIfDrained()
      })
      accepted.connectPeer(socket, isPartitioned)
      socket.connectPeer(accepted, isPartitioned)
      listener.process.runInScope(() => server.emit('connection', accepted))
      socket.emit('connect')
    }
    process.ports.clock.setTimeout(chooseNetworkDelayMs(this.#context), () => tryConnect(0))
    return socket
  }

  #createSocket(process: Process, side: 'client' | 'server'): SimSocket {
    const socket = new SimSocket(process, side)
    this.#sockets.add(socket)
    return socket
  }
}
