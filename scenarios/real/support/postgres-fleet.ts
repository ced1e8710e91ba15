// Gives each importing test file a PostgreSQL cluster and a mock provider, and each test an empty database.
import { afterAll, afterEach, beforeAll, beforeEach, expect } from 'vitest'
import { buildGatewayEnv, startProvider, startReplica } from './fleet.ts'
import { releaseResources } from './hfroute.ts'
import { type Cluster, runSql, startCluster } from './postgres.ts'
import { waitUntil } from './wait.ts'

export let cluster: Cluster
export let provider: Awaited<ReturnType<typeof startProvider>>
export let databaseUrl: string

beforeAll(async () => {
  cluster = await startCluster()
  provider = await startProvider()
})
beforeEach(async () => {
  databaseUrl = await cluster.createDatabase()
})
afterEach(releaseResources)
afterAll(async () => {
  provider.close()
  await cluster.remove()
})

export const buildEnv = (overrides = {}) =>
  buildGatewayEnv(provider.url, { GATEWAY_DATABASE_URL: databaseUrl, ...overrides })
export const startFleetReplica = (overrides = {}) => startReplica(buildEnv(overrides))
export const startThreeReplicas = () => Promise.all([startFleetReplica(), startFleetReplica(), startFleetReplica()])
export const countRows = async (table) => (await runSql(databaseUrl, `select count(*)::int from ${table}`))[0].count
export const waitUntilHealthy = (gateway) =>
  waitUntil(async () => expect((await gateway.getPath('/healthz')).status).toBe(200))
