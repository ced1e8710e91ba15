import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { createTempDirectory, runHfroute } from './support/hfroute.ts'
import { findFreePort, runSql } from './support/postgres.ts'
import {
  buildEnv,
  cluster,
  countRows,
  databaseUrl,
  provider,
  startFleetReplica,
  waitUntilHealthy,
} from './support/postgres-fleet.ts'
import { startRelay } from './support/tcp-relay.ts'
import { waitUntil } from './support/wait.ts'

async function startReplicaBehindRelay(overrides = {}) {
  const relay = await startRelay(databaseUrl)
  onTestFinished(relay.close)
  return { relay, gateway: await startFleetReplica({ GATEWAY_DATABASE_URL: relay.url, ...overrides }) }
}

test('an unusable database fails startup with its cause, and the error omits the password', async () => {
  await (await startFleetReplica()).stop()
  await runSql(databaseUrl, 'update hfroute_state set schema_version = 99')
  await runSql(databaseUrl, `create database latin encoding 'LATIN1' locale 'C' template template0`)
  const urlWithPassword = databaseUrl.replace('hfroute@', 'hfroute:hunter2@')

  for (const [url, expectedError] of [
    [urlWithPassword, /schema version 99.*\nhint: upgrade/],
    [`${urlWithPassword}_missing`, /GATEWAY_DATABASE_URL \(3D000\)\nhint: create the database/],
    [urlWithPassword.replace(`${cluster.port}`, `${await findFreePort()}`), /GATEWAY_DATABASE_URL \(ECONNREFUSED\)/],
    [urlWithPassword.replace(/\w+$/, 'latin'), /encoding LATIN1.*\nhint: .*createdb/],
    [`${urlWithPassword}?sslmode=verify-full`, /hint: turn ssl on/],
    [
      `${urlWithPassword}?sslmode=verify-full&sslrootcert=${createTempDirectory()}/ca.pem`,
      /hint: check the certificate files/,
    ],
    [urlWithPassword.replace('hunter2', 'hunter2#/'), /GATEWAY_DATABASE_URL.*\nhint: percent-encode/],
  ]) {
    const { code, stderr } = await runHfroute(['gateway'], { env: buildEnv({ GATEWAY_DATABASE_URL: url }) })
    expect(stderr).toMatch(expectedError)
    expect(stderr).not.toContain('hunter2')
    expect(code).toBe(1)
  }
})

test('a mint whose commit was never acknowledged creates no second lease', async () => {
  const { relay, gateway } = await startReplicaBehindRelay()

  relay.dropAcknowledgement('kept_until_ms')
  expect((await gateway.mintKey('unheard')).json.code).toBe('storage-unavailable')

  expect((await gateway.mintKey('unheard')).json).toMatchObject({ credential_state: 'withheld-replay', token: null })
  expect(await countRows('hfroute_leases')).toBe(1)
})

test('a row whose commit was never acknowledged is not duplicated', async () => {
  const { relay, gateway } = await startReplicaBehindRelay()
  const { json: key } = await gateway.mintKey('spender')

  relay.dropAcknowledgement('started_at')
  expect((await gateway.sendMessage(key.token)).status).toBe(200)
  await gateway.waitForOutput(/the ledger can be written again/)

  expect(await countRows('hfroute_ledger')).toBe(1)
})

test('a key whose rows wait in the spool gets no receipt, rather than an empty one', async () => {
  const gateway = await startFleetReplica()
  const { json: key } = await gateway.mintKey('spender')
  await runSql(databaseUrl, 'alter table hfroute_ledger add constraint takes_nothing check (false)')

  expect((await gateway.sendMessage(key.token)).status).toBe(200)

  expect((await gateway.revokeKey(key.key_id)).json).toMatchObject({ revoked: true, receipt: null })
})

test('with an unresponsive database, new requests fail fast with 503, streams finish, and the gateway recovers', async () => {
  const { relay, gateway } = await startReplicaBehindRelay()
  const { json: key } = await gateway.mintKey('before')
  const streams = await Promise.all([1, 2, 3].map((seconds) => gateway.openStream(key.token, seconds * 1000)))
  const forwardedCount = provider.getRequestCount()

  relay.setUnresponsive(true)
  const calls = Array.from({ length: 50 }, (_, index) => [
    gateway.mintKey(`during-${index}`),
    gateway.sendMessage(key.token),
  ])
  const rejections = Promise.all([...calls.flat(), gateway.revokeKey(key.key_id), gateway.getPath('/healthz')])
  const statuses = await Promise.race([
    rejections.then((responses) => responses.map(({ status }) => status)),
    sleep(8000, []),
  ])
  expect(new Set(statuses)).toEqual(new Set([503]))
  expect(await Promise.all(streams.map(({ isComplete }) => isComplete))).toEqual([true, true, true])
  expect((await gateway.getPath('/metrics')).text).toContain('hfroute_store_up{store="ledger"} 0')
  expect(provider.getRequestCount()).toBe(forwardedCount)

  relay.setUnresponsive(false)
  await waitUntilHealthy(gateway)
  expect((await gateway.revokeKey(key.key_id)).json.receipt).toMatchObject({ requests: 3, output_tokens: 120 })
  expect((await gateway.mintKey('during-0')).json.credential_state).toBe('issued')
})

test('a slow database also times out, and the timed-out mint stores nothing', async () => {
  const gateway = await startFleetReplica()
  const lockingQuery = runSql(databaseUrl, 'select from hfroute_state for update; select pg_sleep(4)')
  await waitUntil(async () => expect(await countRows(`pg_stat_activity where wait_event = 'PgSleep'`)).toBe(1))

  expect((await gateway.mintKey('slow')).json.code).toBe('storage-unavailable')

  await lockingQuery
  expect((await gateway.mintKey('slow')).json.credential_state).toBe('issued')
})

test('a database that has become read-only shows in /healthz, and no gateway starts on it', async () => {
  const gateway = await startFleetReplica()
  const name = new URL(databaseUrl).pathname.slice(1)
  const runAdminSql = (text) => runSql(databaseUrl.replace(name, 'postgres'), text)

  await runAdminSql(`alter database ${name} set default_transaction_read_only = on`)
  await runAdminSql(`select pg_terminate_backend(pid, 5000) from pg_stat_activity where datname = '${name}'`)
  expect((await runHfroute(['gateway'], { env: buildEnv() })).stderr).toMatch(/\(25006\)\nhint: .*primary/)
  expect((await gateway.getPath('/healthz')).json.problems).toEqual(['lease-store-unavailable'])
  expect((await gateway.getPath('/metrics')).text).toMatch(/^hfroute_tracked_attempts nan$/im)
  expect((await gateway.mintKey('read-only')).status).toBe(503)

  await runAdminSql(`alter database ${name} reset default_transaction_read_only`)
  await waitUntilHealthy(gateway)
  expect((await gateway.mintKey('read-only')).json.credential_state).toBe('issued')
})

test('rows that were spooled during an outage survive kill -9', async () => {
  const env = { GATEWAY_STATE_DIR: createTempDirectory() }
  const gateway = await startFleetReplica(env)
  const { json: key } = await gateway.mintKey('spender')
  const streams = await Promise.all([1500, 1500, 1700].map((durationMs) => gateway.openStream(key.token, durationMs)))

  await cluster.crash()
  const completions = await Promise.all(streams.map(({ isComplete }) => isComplete))
  await gateway.stop('SIGKILL')
  await cluster.start()
  expect(completions).toEqual([true, true, true])
  expect(await countRows('hfroute_ledger')).toBe(0)

  await startFleetReplica(env)
  expect(await countRows('hfroute_ledger')).toBe(3)
  expect(readdirSync(join(env.GATEWAY_STATE_DIR, 'spool'))).toEqual([])
})
