import { createRequestTracker } from '../../src/gateway/ledger/request-tracker.ts'
import { openPrices } from '../../src/gateway/pricing/price-file.ts'
import { openFileStorage } from '../../src/gateway/storage/file/storage.ts'
import { openPostgresStorage } from '../../src/gateway/storage/postgres/storage.ts'
import type { Storage } from '../../src/gateway/storage/storage.ts'
import { StoreUnavailable } from '../../src/io/outage.ts'
import type { Env, Ports } from '../../src/ports.ts'
import { Service } from '../../world/actors/service.ts'
import { catchCrash, type SimGateway } from '../../world/index.ts'
import type { Swarm } from './_swarm.ts'

/** The storage of `gateway`, on its host and with its settings, without the HTTP server around it. */
export class StorageService extends Service {
  override env: Env = {}
  readonly #swarm: Swarm
  readonly #gateway: SimGateway
  readonly #onOpen: (storage: Storage) => void
  #open: { storage: Storage; ports: Ports; pendingCalls: Set<Promise<unknown>> } | null = null

  constructor(swarm: Swarm, gateway: SimGateway, onOpen: (storage: Storage) => void) {
    const { host, client } = swarm.world
    super(gateway.host.name, { getHost: host, getClient: client, getCurrentClient: client })
    this.#swarm = swarm
    this.#gateway = gateway
    this.#onOpen = onOpen
  }

  protected override async startServer(ports: Ports) {
    this.#open = null
    const { settings } = this.#gateway
    const dependencies = {
      requestTracker: createRequestTracker(ports.clock),
      prices: await openPrices(ports.disk, null),
    }
    const storage = settings.databaseUrl
      ? await openPostgresStorage(ports, settings, settings.databaseUrl, dependencies)
      : await openFileStorage(ports, settings, dependencies)
    this.#onOpen(storage)
    const pendingCalls = new Set<Promise<unknown>>()
    this.#open = { storage, ports, pendingCalls }
    // `getSyncedBeforeMs` relies on this line.
    ports.log.info({}, 'gateway listening')
    const closeStorage = async () => {
      this.#open = null
      await Promise.allSettled(pendingCalls)
      await storage.close()
    }
    // As in the gateway, a second stop waits for the first.
    let closing: Promise<void> | undefined
    return { url: '', close: () => (closing ??= closeStorage()) }
  }

  /** Runs `action` in the service's process. Returns undefined if a fault made it fail, or the service is down. */
  async call<Result>(action: (storage: Storage, ports: Ports) => Promise<Result>): Promise<Result | undefined> {
    const [open, { process }] = [this.#open, this]
    if (!open || !process?.isAlive) return undefined
    const pendingCall = process.runInScope(() => action(open.storage, open.ports))
    open.pendingCalls.add(pendingCall)
    try {
      return (await catchCrash(process.rejectOnExit(pendingCall.then((result) => [result]))))?.[0]
    } catch (error) {
      if (!(error instanceof StoreUnavailable && this.#swarm.mayFail)) this.#swarm.assertExpectedFailure(error)
      return undefined
    }
  }
}
