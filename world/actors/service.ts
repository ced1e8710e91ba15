import type { Env, Ports } from '../../src/ports.ts'
import type { Process } from '../core/process.ts'
import type { Host } from '../host.ts'
import type { Client } from './client.ts'

export interface RunningServer {
  url: string
  close(): Promise<void>
}

export interface Actors {
  getHost(name: string): Host
  /** Returns the client that sends the next request. Inside `race`, each task has its own. */
  getCurrentClient(): Client
  getClient(name: string): Client
}

/** A production server on its own host. It starts automatically on first use; a restart requires `start`. */
export abstract class Service {
  readonly host: Host
  /** The environment of the next start. */
  abstract env: Env
  /** Null until the first start. */
  process: Process | null = null
  protected readonly actors: Actors
  #startup: Promise<RunningServer> | null = null

  constructor(name: string, actors: Actors) {
    this.actors = actors
    this.host = actors.getHost(name)
  }

  protected abstract startServer(ports: Ports): Promise<RunningServer>

  get isUp(): boolean {
    return this.process?.isAlive ?? false
  }

  /** Starts the server, stopping it first if it is running. Rejects with the startup error or `ProcessCrashedError`. */
  async start(envChanges: Env = {}): Promise<void> {
    if (this.isUp) await this.stop()
    this.env = { ...this.env, ...envChanges }
    const process = this.host.startProcess()
    this.process = process
    const startup = process.runInScope(() => {
      this.host.context.recordEvent('note', this.host.name, 'boots')
      return this.startServer(process.ports)
    })
    this.#startup = process.rejectOnExit(startup)
    await this.#startup.catch((error: unknown) => {
      process.terminate('exit')
      throw error
    })
  }

  /** Stops the server gracefully, as SIGTERM does. */
  async stop(): Promise<void> {
    const { process } = this
    if (!process?.isAlive) return
    this.host.context.recordEvent('note', this.host.name, 'is asked to stop')
    const server = (await this.#startup) as RunningServer
    await process.rejectOnExit(process.runInScope(() => server.close())).finally(() => process.terminate('exit'))
  }

  /** Kills only the server's process. `host.kill()` kills every process on the host. */
  kill(): void {
    this.process?.kill()
  }

  /** Starts the server if it has never been started, or waits for a start in progress. */
  async ensureStarted(): Promise<void> {
    if (this.#startup) await this.#startup.catch(() => {})
    else await this.start()
  }
}
