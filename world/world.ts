import { SimAccounts } from './actors/accounts.ts'
import { Agents } from './actors/agents.ts'
import { SimBudgets } from './actors/budgets.ts'
import { Client } from './actors/client.ts'
import { SimFactory } from './actors/factory.ts'
import { SimGateway } from './actors/gateway.ts'
import type { Actors } from './actors/service.ts'
import { type Choose, createChoose } from './core/choose.ts'
import { type FaultRates, NO_FAULTS, type SimulationContext } from './core/context.ts'
import { createSeededRandom } from './core/random.ts'
import { SimDatabase } from './database/database.ts'
import type { DatabaseEngine } from './database/engine.ts'
import { Host, type HostDependencies } from './host.ts'
import { SimNetwork } from './network/network.ts'
import { MockProvider } from './providers/mock-provider.ts'

export const STORE_KINDS = ['file', 'postgres'] as const
export type StoreKind = (typeof STORE_KINDS)[number]

/** The API passed to a scenario. Its functions do not depend on `this`, so they can be destructured. */
export interface World {
  choose: Choose
  /** The gateway's store in this run, one of the scenario's `stores`. */
  store: StoreKind
  /** Usable only if `store` is `postgres`. */
  database: SimDatabase
  gateway: SimGateway
  factory: SimFactory
  upstream: MockProvider
  accounts: SimAccounts
  budgets: SimBudgets
  agents: Agents
  network: SimNetwork
  /** Returns the host called `name`, creating it if necessary. */
  host(name: string): Host
  /** Returns an HTTP client on the host `name`. The `operator` client can reach the factory's loopback. */
  client(name?: string): Client
  /** Runs `action` `count` times concurrently. The first gateway request of each task comes from a separate client. */
  race<Result>(count: number, action: (index: number) => Promise<Result>): Promise<Result[]>
  sleep(delayMs: number): Promise<void>
  /** Polls `condition` every `intervalMs` until it returns a truthy value. */
  until(condition: () => unknown, intervalMs?: number): Promise<void>
  /** Returns the virtual time since the start of the run. */
  elapsedMs(): number
  /** Sets the rates of background faults. `calm` sets them all to 0. */
  weather(changes: Partial<FaultRates> | 'calm'): void
  /** Records that the run reached `mark`, one of the scenario's `sometimes`. */
  reached(mark: string): void
  /** Adds `text` to the timeline. */
  note(text: string): void
}

const ENTROPY_SEED_COUNT = 2 ** 20
/** A run on PostgreSQL costs several times as much CPU time, so fewer seeds select it. */
const SECOND_STORE_PROBABILITY = 0.25
const MAX_POLL_COUNT = 100_000

/** @param engine Required if `stores` includes `postgres`. */
export function buildWorld(context: SimulationContext, stores: readonly StoreKind[], engine: DatabaseEngine | null) {
  const storeIndex = context.choices.chooseValue({
    label: 'store',
    count: stores.length,
    enumerated: true,
    probability: SECOND_STORE_PROBABILITY,
    describeValue: (index) => `store=${stores[index]}`,
  })
  const store = stores[storeIndex] as StoreKind
  const hosts = new Map<string, Host>()
  const clients = new Map<string, Client>()
  const network = new SimNetwork(context)
  const agents = new Agents()
  let entropySeed = context.choices.chooseValue({ label: 'entropy', count: ENTROPY_SEED_COUNT }) * ENTROPY_SEED_COUNT
  const getRandomNumber = createSeededRandom(entropySeed + ENTROPY_SEED_COUNT - 1)
  const dependencies: HostDependencies = {
    createNetworkPort: (process) => network.createNetworkPort(process),
    createLauncherPort: (process) => agents.createLauncherPort(getHost(process.hostName), process),
    allocateEntropySeed: () => entropySeed++,
  }

  function getHost(name: string): Host {
    const host = hosts.get(name) ?? new Host(name, context, dependencies)
    hosts.set(name, host)
    return host
  }

  function getClient(name = 'client'): Client {
    const existingClient = clients.get(name)
    if (existingClient?.process.isAlive) return existingClient
    const newClient = new Client(getHost(name).startProcess())
    if (name === 'operator') network.shareLoopback(name, 'factory')
    clients.set(name, newClient)
    return newClient
  }

  let currentClientName: string | undefined
  const actors: Actors = { getHost, getClient, getCurrentClient: () => getClient(currentClientName) }
  const database = new SimDatabase(getHost('database'), network, store === 'postgres' ? engine : null)
  const gateway = new SimGateway(actors, database)
  const factory = new SimFactory(actors, gateway)
  const upstream = new MockProvider(context, network, getHost)
  const world: World = {
    choose: createChoose(context.choices),
    store,
    database,
    gateway,
    factory,
    upstream,
    accounts: new SimAccounts(gateway, upstream),
    budgets: new SimBudgets(gateway),
    agents,
    network,
    host: getHost,
    client: getClient,
    race(count, action) {
      const tasks = Array.from({ length: count }, (_, index) => {
        currentClientName = `client-${index + 1}`
        return action(index)
      })
      currentClientName = undefined
      return Promise.all(tasks)
    },
    sleep: (delayMs) => context.sleep(delayMs),
    async until(condition, intervalMs = 1) {
      for (let pollCount = 0; !(await condition()); pollCount++) {
        if (pollCount === MAX_POLL_COUNT)
          throw new Error(`until timed out after ${MAX_POLL_COUNT} polls of the condition: ${condition}`)
        await context.sleep(intervalMs)
      }
    },
    elapsedMs: () => context.scheduler.elapsedMs,
    weather: (changes) => void Object.assign(context.faultRates, changes === 'calm' ? NO_FAULTS : changes),
    reached: (mark) => void context.coverageMarks.add(mark),
    note: (text) => context.recordEvent('note', 'scenario', text),
  }

  return {
    world,
    getRandomNumber,
    stopFaults(): void {
      world.weather('calm')
      network.heal()
      database.stopFaults()
      for (const { faults } of hosts.values()) faults.clearFaults()
    },
    dispose(): Promise<void> {
      for (const host of hosts.values()) host.terminateProcesses()
      if (store === 'postgres') engine?.reset()
      return network.dispose()
    },
  }
}
