import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from 'vitest'
import { connectDatabase } from '../../src/gateway/storage/postgres/database.ts'
import { nodePorts } from '../../src/node/ports.ts'
import { buildGatewayEnv, runConcurrently, startProvider, startReplica } from './support/fleet.ts'
import { releaseResources } from './support/hfroute.ts'
import { startPgBouncer } from './support/pgbouncer.ts'
import { type Cluster, runSql, startCluster } from './support/postgres.ts'

let cluster: Cluster
beforeAll(async () => {
  cluster = await startCluster()
})
afterEach(releaseResources)
afterAll(() => cluster.remove())

test.each([
  { pool_mode: 'session', default_pool_size: 30 },
  // Fewer server connections than clients, so that consecutive statements of one client use different sessions.
  { pool_mode: 'transaction', default_pool_size: 3, server_round_robin: 1 },
])('two replicas migrate, mint, serve, report and revoke through PgBouncer in $pool_mode mode', async (settings) => {
  const provider = await startProvider()
  onTestFinished(provider.close)
  const env = buildGatewayEnv(provider.url, {
    GATEWAY_DATABASE_URL: await startPgBouncer(await cluster.createDatabase(), settings),
  })
  const replicas = await Promise.all([startReplica(env), startReplica(env)])

  await runConcurrently(30, 6, async (index) => {
    const [first, second] = index % 2 ? replicas : replicas.toReversed()
    const { json: key } = await first.mintKey(`attempt-${index}`)
    expect((await second.sendMessage(key.token)).status).toBe(200)
    expect((await first.revokeKey(key.key_id)).json).toMatchObject({ revoked: true, receipt: { requests: 1 } })
  })

  expect((await replicas[0].getPath('/control/v2/spend')).json.total.requests).toBe(30)
  for (const replica of replicas) expect(replica.getOutput()).not.toContain('"level":"error"')
})

test('each statement has its own timeout, isolation and durability, and leaves the session unchanged', async () => {
  const directUrl = await cluster.createDatabase()
  const name = new URL(directUrl).pathname.slice(1)
  await runSql(directUrl, `alter database ${name} set default_transaction_isolation = serializable`)
  await runSql(directUrl, `alter database ${name} set synchronous_commit = off`)
  const url = await startPgBouncer(directUrl, { pool_mode: 'transaction', default_pool_size: 1 })
  const database = connectDatabase(url, { maxConnections: 1, timeoutMs: 1000 }, nodePorts())
  onTestFinished(() => database.close())
  const text = `select current_setting('statement_timeout') as timeout,
    current_setting('transaction_isolation') as isolation, current_setting('synchronous_commit') as durability`

  expect(await database.query({ text })).toEqual([{ timeout: '1s', isolation: 'read committed', durability: 'on' }])
  expect(await runSql(url, text)).toEqual([{ timeout: '0', isolation: 'serializable', durability: 'off' }])
  await expect(database.query({ text: 'select pg_sleep(60)' })).rejects.toThrow(/57014|ETIMEDOUT/)
  expect(await database.query({ text: 'select $1::text[] as names' }, ["it's", '"x"'])).toEqual([
    { names: ["it's", '"x"'] },
  ])
})

test('aborting a scan ends its statement on the server, and the pool stays usable', async () => {
  const directUrl = await cluster.createDatabase()
  const url = await startPgBouncer(directUrl, { pool_mode: 'transaction' })
  const database = connectDatabase(url, { maxConnections: 1, timeoutMs: 200_000 }, nodePorts())
  onTestFinished(() => database.close())
  const controller = new AbortController()
  const statement = { name: 'endless', text: 'select generate_series(1, 1e12::bigint)' }

  const scan = database.streamRows(statement, [], () => controller.abort(), controller.signal)

  await expect(scan).rejects.toMatchObject({ name: 'AbortError' })
  const listScans = () => runSql(directUrl, "select pid from pg_stat_activity where query like '/* endless%'")
  await expect.poll(listScans, { timeout: 30_000 }).toEqual([])
  expect(await database.query({ text: 'select 1 as one' })).toEqual([{ one: 1 }])
})

// The statement completed in the same read as its first row, so its closed connection went back to the pool.
test('a scan that is aborted at its last row does not fail the next statement', async () => {
  const database = connectDatabase(
    await cluster.createDatabase(),
    { maxConnections: 1, timeoutMs: 60_000 },
    nodePorts(),
  )
  onTestFinished(() => database.close())
  const statement = { text: 'select 1 as one' }

  const scan = database.streamRows(statement, [], () => {}, AbortSignal.abort())
  const nextQuery = database.query(statement)

  await expect(scan).rejects.toMatchObject({ name: 'AbortError' })
  expect(await nextQuery).toEqual([{ one: 1 }])
})
