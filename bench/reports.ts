// Measures the first spend report after a restart, on a generated ledger of 100 days. Linux only.
// Usage: node bench/reports.ts [--store disk|postgres] [--rows 100000,1000000] [--baseline PATH_OF_OLD_MAIN_JS]
import assert from 'node:assert/strict'
import { appendFileSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import pg from 'pg'
import { buildLedgerRow, formatLedger } from '../scenarios/ledger/_rows.ts'
import { createTempDirectory } from '../scenarios/real/support/hfroute.ts'
import { type Cluster, startCluster } from '../scenarios/real/support/postgres.ts'
import { toColumns } from '../src/gateway/storage/postgres/ledger-table.ts'
import { SPEND_DIMENSIONS, type Spend } from '../src/protocol/spend.ts'
import { readCpuMicros, readMemoryMb, stopProcess } from './gateway/processes.ts'
import type { RunningProxy } from './gateway/proxies.ts'
import { startGateway } from './mint-fixture.ts'
import { printTable } from './table.ts'

const DAY_MS = 86_400_000
const SETTLE_MS = 500
const ROWS_PER_BATCH = 2000
const ROWS_PER_SPAWN = 50
const CONCURRENT_SPAWNS = 10
/** No request is forwarded. */
const UNUSED_PROVIDER_URL = 'http://127.0.0.1:9'

const { values: options } = parseArgs({
  options: {
    store: { type: 'string', default: 'disk' },
    rows: { type: 'string', default: '100000,1000000' },
    baseline: { type: 'string' },
  },
})
const cluster = options.store === 'postgres' ? await startCluster() : null
const lastWeek = new Date(Date.now() - 7 * DAY_MS).toISOString()
const QUERIES = [...SPEND_DIMENSIONS.map((by) => `by=${by}`), 'pr=1123', `by=model&split=model&since=${lastWeek}`]

function readDatabaseCpuMicros({ getPid }: Cluster): number {
  const backendIds = readFileSync(`/proc/${getPid()}/task/${getPid()}/children`, 'utf8').match(/\d+/g) ?? []
  return backendIds.reduce(
    (sum, pid) => sum + Number.parseInt(readFileSync(`/proc/${pid}/schedstat`, 'utf8'), 10) / 1000,
    0,
  )
}

const getShape = (rowCount: number) => ({
  startMs: Date.now() - 100 * DAY_MS,
  intervalMs: (100 * DAY_MS) / rowCount,
  rowsPerSpawn: ROWS_PER_SPAWN,
  concurrentSpawns: CONCURRENT_SPAWNS,
})

function writeLedgerFile(path: string, rowCount: number): void {
  const shape = getShape(rowCount)
  for (let offset = 0; offset < rowCount; offset += ROWS_PER_BATCH) {
    const rows = Array.from({ length: ROWS_PER_BATCH }, (_, index) => buildLedgerRow(offset + index, shape))
    appendFileSync(path, formatLedger(rows))
  }
}

/** Sends only the first row of each spawn, which the database repeats at later times. */
async function loadDatabase(url: string, rowCount: number): Promise<void> {
  const shape = getShape(rowCount)
  const firstRows = Array.from({ length: rowCount / ROWS_PER_SPAWN }, (_, spawn) =>
    buildLedgerRow((spawn - (spawn % CONCURRENT_SPAWNS)) * ROWS_PER_SPAWN + (spawn % CONCURRENT_SPAWNS), shape),
  )
  const client = new pg.Client({ connectionString: url, options: '-c synchronous_commit=off -c timezone=UTC' })
  await client.connect()
  const { fields } = await client.query('select * from hfroute_ledger limit 0')
  const formatTime = (column: string) => `to_char(${column}, 'YYYY-MM-DD"T"HH24:MI:SS.MS')`
  const expressions: Record<string, string> = {
    request_id: "request_id || '-' || step",
    started_at: 'moment',
    day: "to_char(moment, 'YYYY-MM-DD')",
    line: `replace(line, ${formatTime('started_at')}, ${formatTime('moment')})`,
  }
  await client.query(
    `insert into hfroute_ledger select ${fields.map(({ name }) => expressions[name] ?? name)}
     from json_populate_recordset(null::hfroute_ledger, $1), generate_series(0, ${ROWS_PER_SPAWN - 1}) step,
       lateral (select started_at + step * interval '${CONCURRENT_SPAWNS * shape.intervalMs} ms' as moment) moments`,
    [JSON.stringify(firstRows.map(toColumns))],
  )
  await client.query('vacuum analyze')
  await client.end()
}

/** Returns the report's wall time, the CPU time of the gateway and the database, and the gateway's peak memory. */
async function measureReport({ url, headers, child }: RunningProxy, query: string, expectedRowCount?: number) {
  const readTotalCpuMicros = () => readCpuMicros(child) + (cluster ? readDatabaseCpuMicros(cluster) : 0)
  await (await fetch(`${url}/healthz`)).text()
  // Keeps the CPU time of start-up out of the measurement.
  await sleep(SETTLE_MS)
  const [startCpuMicros, startMs] = [readTotalCpuMicros(), performance.now()]
  const response = await fetch(`${url}/control/v2/spend?${query}`, { headers })
  const body = await response.bytes()
  const [wallMs, cpuMs] = [performance.now() - startMs, (readTotalCpuMicros() - startCpuMicros) / 1000]
  assert.equal(response.status, 200)
  const { total, groups }: Spend = JSON.parse(Buffer.from(body).toString())
  if (expectedRowCount) assert.equal(total.requests, expectedRowCount)
  return [groups.length, wallMs, cpuMs, readMemoryMb(child, 'VmHWM')]
}

for (const rowCount of options.rows.split(',').map(Number)) {
  const stateDir = createTempDirectory()
  const databaseUrl = await cluster?.createDatabase()
  const env = { GATEWAY_STATE_DIR: stateDir, ...(databaseUrl && { GATEWAY_DATABASE_URL: databaseUrl }) }
  const results: Array<Array<string | number>> = []
  async function measureAfterRestart(label: string, query: string, mainPath?: string): Promise<void> {
    const gateway = await startGateway(UNUSED_PROVIDER_URL, env, mainPath)
    results.push([label, ...(await measureReport(gateway, query, /^by=\w+$/.test(query) ? rowCount : undefined))])
    console.error(results.at(-1)?.join(' '))
    await stopProcess(gateway.child)
  }

  if (databaseUrl) {
    // The first gateway creates its version of the schema.
    await stopProcess((await startGateway(UNUSED_PROVIDER_URL, env, options.baseline)).child)
    await loadDatabase(databaseUrl, rowCount)
  } else writeLedgerFile(join(stateDir, 'requests.jsonl'), rowCount)

  if (options.baseline) await measureAfterRestart('baseline, by=repo', 'by=repo', options.baseline)
  await measureAfterRestart('without rollups, by=repo', 'by=repo')
  for (const query of QUERIES) await measureAfterRestart(query.replace(lastWeek, '7d'), query)
  printTable(
    [`${options.store}, ${rowCount.toLocaleString('en')} rows`, 'Groups', 'Wall ms', 'CPU ms', 'Peak MB'],
    results,
  )
}
await cluster?.remove()
