// Drives the PostgreSQL ledger store directly: PGlite has one session, so only a real server can show a deadlock.
import { setTimeout as sleep } from 'node:timers/promises'
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test, vi } from 'vitest'
import { ScopeSet, toScope } from '../../src/gateway/budgets/scope.ts'
import { openPrices } from '../../src/gateway/pricing/price-file.ts'
import { connectDatabase } from '../../src/gateway/storage/postgres/database.ts'
import { openLedgerImporter } from '../../src/gateway/storage/postgres/ledger-import.ts'
import { openPostgresLedger } from '../../src/gateway/storage/postgres/ledger-store.ts'
import { migrateSchema } from '../../src/gateway/storage/postgres/migrations/index.ts'
import { createCostGetter } from '../../src/gateway/storage/storage.ts'
import { nodePorts } from '../../src/node/ports.ts'
import { budgetSchema } from '../../src/protocol/budget.ts'
import { createTempDirectory, releaseResources } from './support/hfroute.ts'
import { type Cluster, runSql, startCluster } from './support/postgres.ts'

const COST_USD = 0.01
const COST_UNITS = 100_000_000
const CRASH_FIELDS = { status: 'interrupted', failure_reason: 'gateway-crashed', cost_usd: null, estimated_cost_usd: 1 }

const errorCodes = []
const ports = { ...nodePorts(), log: { info() {}, warn() {}, error: ({ code }) => errorCodes.push(code) } }
const prices = await openPrices(ports.disk, null)
let cluster: Cluster
beforeAll(async () => {
  cluster = await startCluster()
})
afterEach(releaseResources)
afterAll(() => cluster.remove())

const buildRow = (index: number, fields = {}) => ({
  request_id: `request-${index}`,
  key_id: `key-${index % 11}`,
  timestamp: new Date().toISOString(),
  status: 'completed',
  repo_slug: `acme-${index % 3}`,
  account_id: 'main',
  // New issue numbers keep appearing, so that replicas race to create their counters.
  principal: { id: `role-${index % 5}`, issue_number: Math.floor(index / 8), pr_number: index % 7, spawn_id: null },
  policy_id: null,
  model_requested: 'claude-sonnet-4-6',
  model_served: null,
  cost_usd: COST_USD,
  input_tokens: 1,
  output_tokens: 1,
  cache_read_input_tokens: 0,
  cache_creation_input_tokens: 0,
  ...fields,
})

async function openReplica(url: string) {
  const database = connectDatabase(url, { maxConnections: 4, timeoutMs: 30_000 }, ports)
  await migrateSchema(database)
  const options = { writes: database, background: database, getCost: createCostGetter(prices) }
  const store = await openPostgresLedger(ports, { ...options, spoolDirectory: createTempDirectory() })
  onTestFinished(() => store.close().then(database.close))
  function reserveRequest(row) {
    const lease = { keyId: row.key_id, maxCostUsd: 1000, expiresAtMs: Date.now() + 60_000 }
    const reservation = { lease, row: { ...row, ...CRASH_FIELDS }, reservedCost: 10n ** 10n, limits: [], waitedMs: 0 }
    return new Promise((resolve) => store.reserveRequest({ ...reservation, isFree: false }, resolve))
  }
  return { store, reserveRequest, finishRequest: (row) => new Promise((resolve) => store.finishRequest(row, resolve)) }
}

async function importRows(url: string, rows: object[]) {
  await using importer = await openLedgerImporter(ports, url, prices)
  return await importer.importLines([rows.map((row) => JSON.stringify(row))])
}

test('requests, failovers, imports and budget changes on three replicas neither deadlock nor miscount', async () => {
  const url = await cluster.createDatabase()
  const replicas = await Promise.all([1, 2, 3].map(() => openReplica(url)))
  const scopes = ['issue', 'pr', 'principal', 'account', 'repo'].map((per) =>
    toScope(budgetSchema.parse({ id: 'team', limit_usd: 1, period: 'total', per })),
  )
  const rows = []
  const createRow = () => rows[rows.push(buildRow(rows.length)) - 1]
  let isRunning = true

  async function sendRequests({ reserveRequest, finishRequest }) {
    while (isRunning) {
      const row = createRow()
      await reserveRequest({ ...row, account_id: 'spare' })
      await reserveRequest(row)
      await finishRequest(row)
    }
  }
  async function importRepeatedly() {
    while (isRunning) {
      const newRows = Array.from({ length: 20 }, createRow)
      await Promise.all([importRows(url, newRows), importRows(url, newRows.toReversed())])
    }
  }
  /** Stops statements halfway through their counters. Otherwise each would take all its locks in one time slice. */
  async function holdCounterLocks() {
    const lockOneCounter = `select from hfroute_budget_counters where counter_id like 'key|%'
      order by random() limit 1 for no key update`
    while (isRunning) await runSql(url, `${lockOneCounter}; select pg_sleep(0.1)`)
  }
  async function changeBudgets() {
    for (let revision = 1; revision <= 11; revision++) {
      const currentScopes = revision === 11 ? scopes : scopes.filter((_, index) => (index + revision) % 3 !== 0)
      for (const { store } of replicas) store.budgets.setScopes(revision, currentScopes)
      await Promise.all([sleep(150), replicas[revision % 3].store.budgets.deleteObsoleteCounters()])
    }
    await Promise.all(replicas.map(({ store }) => store.budgets.waitForBackfill()))
    isRunning = false
  }
  const agents = Array.from({ length: 30 }, (_, index) => sendRequests(replicas[index % 3]))
  await Promise.all([...agents, importRepeatedly(), holdCounterLocks(), changeBudgets()])

  expect(errorCodes).toEqual([])
  const counters = await runSql(url, 'select * from hfroute_budget_counters')
  expect(counters.filter(({ reserved, open_count }) => reserved !== '0' || open_count !== 0)).toEqual([])
  const scopeSet = new ScopeSet(scopes)
  const expectedCharges = Map.groupBy(
    rows.flatMap((row) => scopeSet.getCounterIds(row)),
    (counterId) => counterId,
  )
  const chargedCounters = counters.filter(({ counter_id, spent }) => spent !== '0' && !counter_id.startsWith('key|'))
  expect(Object.fromEntries(chargedCounters.map(({ counter_id, spent }) => [counter_id, spent / COST_UNITS]))).toEqual(
    Object.fromEntries([...expectedCharges].map(([counterId, { length }]) => [counterId, length])),
  )
})

test('an import keeps the exact row of a request that also has a crash estimate', async () => {
  const url = await cluster.createDatabase()

  await importRows(url, [buildRow(1), buildRow(1, CRASH_FIELDS), buildRow(2, CRASH_FIELDS), buildRow(2)])

  expect(await runSql(url, 'select cost_usd::float8 from hfroute_ledger')).toEqual(
    Array(2).fill({ cost_usd: COST_USD }),
  )
})

test('a reserved request that is refused late in an outage still releases its reservation', async () => {
  const url = await cluster.createDatabase()
  const { store, reserveRequest, finishRequest } = await openReplica(url)
  const buildRefusal = (index: number) => buildRow(index, { status: 'refused', cost_usd: 0 })
  await reserveRequest(buildRow(0))
  await runSql(url, 'alter table hfroute_ledger rename to unavailable')
  await finishRequest(buildRefusal(1))
  // A repeated id reaches the limit on pending refusals, and leaves few rows to insert.
  await Promise.all(Array(10_000).fill(buildRefusal(2)).map(finishRequest))

  await finishRequest(buildRefusal(0))
  await runSql(url, 'alter table unavailable rename to hfroute_ledger')

  await vi.waitFor(() => expect(store.isWritable()).toBe(true), { timeout: 30_000 })
  expect(await runSql(url, 'select request_id from hfroute_open_requests')).toEqual([])
})
