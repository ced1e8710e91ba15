// Measures mints and small requests on the disk store and on a temporary local PostgreSQL cluster. Linux only.
import { readFileSync } from 'node:fs'
import { createTempDirectory } from '../scenarios/real/support/hfroute.ts'
import { startCluster } from '../scenarios/real/support/postgres.ts'
import { readCpuMicros, startProvider, stopProcess } from './gateway/processes.ts'
import type { RunningProxy } from './gateway/proxies.ts'
import { mintKeys, sendRequests, startGateway } from './mint-fixture.ts'
import { printTable } from './table.ts'

const MICROS_PER_TICK = 10_000
const LOADS = [
  { connections: 1, count: 1500 },
  { connections: 48, count: 9000 },
]

const provider = await startProvider('json')
const cluster = await startCluster()
const rows: Array<Array<string | number>> = []

/** Returns the CPU time of the PostgreSQL server and of its running and terminated child processes. */
function readDatabaseCpuMicros(): number {
  const children =
    readFileSync(`/proc/${cluster.getPid()}/task/${cluster.getPid()}/children`, 'utf8').match(/\d+/g) ?? []
  const ticks = [cluster.getPid(), ...children].flatMap((pid) =>
    (readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1] ?? '').split(' ').slice(11, 15),
  )
  return ticks.reduce((sum, count) => sum + Number(count), 0) * MICROS_PER_TICK
}

async function measureStore(store: string, replicaCount: number, env: Record<string, string>): Promise<RunningProxy[]> {
  const startReplica = () => startGateway(provider.url, { GATEWAY_STATE_DIR: createTempDirectory(), ...env })
  const fleet = await Promise.all(Array.from({ length: replicaCount }, startReplica))
  const token = (await mintKeys(fleet[0] as RunningProxy, 1, 1))?.token
  const readGatewayCpuMicros = () => fleet.reduce((sum, { child }) => sum + readCpuMicros(child), 0)
  const workloads = {
    mint: (gateway: RunningProxy, count: number, connections: number) => mintKeys(gateway, count, connections),
    request: (gateway: RunningProxy, count: number, connections: number) =>
      sendRequests(gateway, token, count, connections),
  }
  for (const [name, runWorkload] of Object.entries(workloads)) {
    await Promise.all(fleet.map((gateway) => runWorkload(gateway, 5000, 16)))
    for (const { connections, count } of LOADS.filter((load) => load.connections >= replicaCount)) {
      const before = { gateway: readGatewayCpuMicros(), database: readDatabaseCpuMicros(), ms: performance.now() }
      await Promise.all(fleet.map((gateway) => runWorkload(gateway, count / replicaCount, connections / replicaCount)))
      const perSecond = count / ((performance.now() - before.ms) / 1000)
      const database = env.GATEWAY_DATABASE_URL ? (readDatabaseCpuMicros() - before.database) / count : ''
      rows.push([
        store,
        replicaCount,
        name,
        connections,
        perSecond,
        (readGatewayCpuMicros() - before.gateway) / count,
        database,
      ])
    }
  }
  return fleet
}

const stopFleet = (fleet: RunningProxy[]) => Promise.all(fleet.map(({ child }) => stopProcess(child)))

await stopFleet(await measureStore('disk', 1, {}))
await stopFleet(await measureStore('PostgreSQL', 3, { GATEWAY_DATABASE_URL: await cluster.createDatabase() }))
const url = await cluster.createDatabase()
const [gateway] = (await measureStore('PostgreSQL', 1, { GATEWAY_DATABASE_URL: url })) as [RunningProxy]
printTable(['Store', 'Gateways', 'Work', 'Connections', 'Per second', 'Gateway, µs CPU', 'Database, µs CPU'], rows)
await Promise.all([stopProcess(gateway.child), stopProcess(provider.child)])
await cluster.remove()
