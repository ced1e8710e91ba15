import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { readCodeBlocks } from '../manual/_markdown.ts'
import { runConcurrently, startNginx } from './support/fleet.ts'
import { createTempDirectory } from './support/hfroute.ts'
import { findFreePort, runSql } from './support/postgres.ts'
import {
  cluster,
  countRows,
  databaseUrl,
  provider,
  startFleetReplica,
  startThreeReplicas,
  waitUntilHealthy,
} from './support/postgres-fleet.ts'

test('replicas that start together share keys, revocations, spend and receipts, and store no token', async () => {
  const [first, second, third] = await startThreeReplicas()

  const { json: key } = await first.mintKey('shared')
  for (const gateway of [first, second, third]) expect((await gateway.sendMessage(key.token)).status).toBe(200)

  const { json: active } = await second.getPath('/control/v2/routes/active')
  expect(active).toMatchObject({ scope: { leases: 'fleet', requests: 'replica' }, leases: [{ key_id: key.key_id }] })
  expect((await third.getPath('/control/v2/routes/recent')).json).toMatchObject({
    scope: { requests: 'replica' },
    retained: 1,
  })
  expect((await third.getPath('/control/v2/spend')).json.total).toMatchObject({ requests: 3, output_tokens: 120 })
  expect(await runSql(databaseUrl, readCodeBlocks('docs/postgres.md', 'sql')[0])).toMatchObject([
    { repo: 'acme-project-x', unpriced: '0' },
  ])
  const tables = ['attempts', 'leases', 'ledger'].map((name) => `select t::text from hfroute_${name} t`)
  const stored = JSON.stringify(await runSql(databaseUrl, tables.join(' union all ')))
  expect(stored).toContain(key.key_id)
  expect(stored).not.toContain(key.token.split('.')[1])

  expect((await second.revokeKey(key.key_id)).json).toMatchObject({ revoked: true, receipt: { requests: 3 } })
  for (const gateway of [first, second, third]) expect((await gateway.sendMessage(key.token)).status).toBe(401)
})

test('racing operator writes get gapless revisions, and a disable holds on every replica once acknowledged', async () => {
  const GATEWAY_OPERATOR_TOKEN = 'o'.repeat(32)
  const replicas = await Promise.all([0, 1].map(() => startFleetReplica({ GATEWAY_OPERATOR_TOKEN })))
  const setState = (index, state) =>
    replicas[index % 2].sendRequest(
      'PUT',
      '/control/v3/accounts/legacy-anthropic/state',
      GATEWAY_OPERATOR_TOKEN,
      JSON.stringify({ state }),
    )
  const { json: key } = await replicas[0].mintKey('operator')

  const revisions = []
  await runConcurrently(200, 8, async (index) => revisions.push((await setState(index, 'enabled')).json.revision))
  expect(revisions.sort((left, right) => left - right)).toEqual(Array.from({ length: 200 }, (_, index) => index + 1))

  for (let index = 0; index < 20; index++) {
    await setState(index, 'disabled')
    expect((await replicas[(index + 1) % 2].sendMessage(key.token)).json?.detail).toBe('account-disabled')
    await setState(index, 'enabled')
    expect((await replicas[(index + 1) % 2].sendMessage(key.token)).status).toBe(200)
  }
})

test('once a revoke is acknowledged, no busy replica admits the key', async () => {
  const [minter, ...others] = await startThreeReplicas()
  await runConcurrently(100, 10, async (index) => {
    const { json: key } = await minter.mintKey(`revoked-${index}`)
    const concurrentRequests = others.map((gateway) => gateway.sendMessage(key.token))
    await minter.revokeKey(key.key_id)
    for (const { status } of await Promise.all(others.map((gateway) => gateway.sendMessage(key.token))))
      expect(status).toBe(401)
    await Promise.all(concurrentRequests)
  })
})

test('replicas share one attempt table and fill it exactly to capacity', async () => {
  const fleet = await Promise.all([0, 1, 2].map(() => startFleetReplica({ GATEWAY_MAX_TRACKED_ATTEMPTS: '100' })))
  await runConcurrently(300, 30, (index) => fleet[index % 3].mintKey(`attempt-${index}`))

  expect([await countRows('hfroute_attempts'), await countRows('hfroute_leases')]).toEqual([100, 100])
  expect((await fleet[0].getPath('/healthz')).json.problems).toEqual(['attempt-table-full'])
})

test('10,000 attempts raced on three gateways, through kill -9 and a database crash: no duplicate lease, no lost key', async () => {
  const ATTEMPT_COUNT = 10_000
  const directories = [createTempDirectory(), createTempDirectory(), createTempDirectory()]
  const fleet = await Promise.all(directories.map((directory) => startFleetReplica({ GATEWAY_STATE_DIR: directory })))
  async function restartReplica(index) {
    await fleet[index].stop('SIGKILL')
    fleet[index] = await startFleetReplica({ GATEWAY_STATE_DIR: directories[index] })
  }
  const faults = new Map([
    [1500, () => restartReplica(0)],
    [3500, () => cluster.crash().then(cluster.start)],
    [6000, () => restartReplica(1)],
    [8000, () => restartReplica(2)],
  ])
  let faultQueue = Promise.resolve()
  const keys = []
  const completedKeyIds = []
  const statuses = new Set()
  const initialRequestCount = provider.getRequestCount()

  await runConcurrently(ATTEMPT_COUNT, 48, async (index) => {
    if (faults.has(index)) faultQueue = faultQueue.then(faults.get(index))
    const mintResults = []
    while (mintResults.length === 0) {
      const responses = await Promise.all(
        fleet.map((gateway) => gateway.mintKey(`race-${index}`).catch(() => ({ status: 0 }))),
      )
      for (const { status } of responses) statuses.add(status)
      mintResults.push(...responses.filter(({ status }) => status === 200).map(({ json }) => json))
      if (mintResults.length === 0) await sleep(100)
    }
    expect(new Set(mintResults.map(({ key_id }) => key_id)).size).toBe(1)
    const issued = mintResults.filter(({ token }) => token)
    expect(issued.length).toBeLessThanOrEqual(1)
    keys.push(...issued)
    if (index % 5 > 0 || issued.length === 0) return
    const response = await fleet[index % 3].sendMessage(issued[0].token).catch(() => ({ status: 0 }))
    expect([0, 200, 503]).toContain(response.status)
    if (response.status === 200) completedKeyIds.push(issued[0].key_id)
  })
  await faultQueue
  await Promise.all(fleet.map(waitUntilHealthy))

  expect([...statuses].sort()).toEqual([0, 200, 503])
  // Only an attempt that was in flight during a fault can have lost its token.
  expect(keys.length).toBeGreaterThanOrEqual(ATTEMPT_COUNT - faults.size * 48)
  expect([await countRows('hfroute_attempts'), await countRows('hfroute_leases')]).toEqual([
    ATTEMPT_COUNT,
    ATTEMPT_COUNT,
  ])
  expect(await runSql(databaseUrl, 'select attempts from hfroute_state')).toEqual([{ attempts: ATTEMPT_COUNT }])
  const rows = (await runSql(databaseUrl, 'select key_id from hfroute_ledger where refused = 0')).map(
    (row) => row.key_id,
  )
  const rowKeys = new Set(rows)
  expect(rowKeys.size).toBe(rows.length)
  expect(completedKeyIds.filter((keyId) => !rowKeys.has(keyId))).toEqual([])
  expect(provider.getRequestCount() - initialRequestCount).toBeGreaterThanOrEqual(completedKeyIds.length)
  await runConcurrently(keys.length, 48, async (index) =>
    expect((await fleet[index % 3].sendMessage(keys[index].token)).status).toBe(200),
  )
})

test('a rolling restart behind nginx, configured as in the guide, drops no stream', async () => {
  const ports = [await findFreePort(), await findFreePort(), await findFreePort()]
  const fleet = await Promise.all(ports.map((port) => startFleetReplica({ GATEWAY_PORT: `${port}` })))
  const serverConfig = readCodeBlocks('docs/guides/run-replicas.md', 'nginx')[0].replace(
    /(?: +server 127\.0\.0\.1:\d+( .*\n))+/,
    (_, parameters) => ports.map((port) => `server 127.0.0.1:${port}${parameters}`).join(''),
  )
  const loadBalancer = await startNginx(serverConfig)
  await waitUntilHealthy(loadBalancer)
  const { json: key } = await loadBalancer.mintKey('rolling')
  let isRolling = true
  const completions = []
  const load = runConcurrently(24, 24, async (index) => {
    while (isRolling) completions.push(await (await loadBalancer.openStream(key.token, 20 + index * 40)).isComplete)
  })

  for (const [index, port] of ports.entries()) {
    await sleep(1200)
    const { json: active } = await fleet[index].getPath('/control/v2/routes/active')
    expect(active.in_flight_count).toBeGreaterThan(0)
    expect((await fleet[index].stop('SIGTERM')).code).toBe(0)
    fleet[index] = await startFleetReplica({ GATEWAY_PORT: `${port}` })
  }
  isRolling = false
  await load

  expect(new Set(completions)).toEqual(new Set([true]))
  expect((await loadBalancer.revokeKey(key.key_id)).json.receipt).toMatchObject({
    output_tokens: 40 * completions.length,
    unpriced_requests: 0,
  })
})
