import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest'
import { createRequestTracker, type RequestTracker } from '../../src/gateway/ledger/request-tracker.ts'
import { createPriceTable } from '../../src/gateway/pricing/price-table.ts'
import { getGroupKeys } from '../../src/gateway/reports/dimensions.ts'
import { createSpendAggregator } from '../../src/gateway/reports/spend-aggregator.ts'
import { getRecordedCost, getRowSums } from '../../src/gateway/reports/sums.ts'
import { readGatewaySettings } from '../../src/gateway/settings.ts'
import { openFileStorage } from '../../src/gateway/storage/file/storage.ts'
import { openPostgresStorage } from '../../src/gateway/storage/postgres/storage.ts'
import type { Storage } from '../../src/gateway/storage/storage.ts'
import { nodePorts } from '../../src/node/ports.ts'
import { computeSha256Hex } from '../../src/protocol/canonical.ts'
import { SPEND_DIMENSIONS, spendQuerySchema } from '../../src/protocol/spend.ts'
import { generateUlid } from '../../src/protocol/tokens.ts'
import { buildGatewayEnv } from './support/fleet.ts'
import { createTempDirectory, releaseResources } from './support/hfroute.ts'
import { type Cluster, startCluster } from './support/postgres.ts'

const CAPACITY = 20
const MINUTE_MS = 60_000
const SPECIAL_CHARACTERS = 'nul \0, half \ud83d, quote \' " \\ and 한🙂'

let cluster: Cluster
beforeAll(async () => {
  cluster = await startCluster()
})
afterAll(async () => {
  await cluster.remove()
  releaseResources()
})

describe.each(['disk', 'postgres'])('the store contract, on %s', (kind) => {
  let nowMs: number
  let openStorage: () => Promise<Storage>
  let storage: Storage
  let requestTracker: RequestTracker
  const ports = nodePorts()
  ports.clock = { ...ports.clock, nowMs: () => nowMs, monotonicMs: () => nowMs }

  beforeEach(async () => {
    nowMs = Date.parse('2020-01-01T00:00:00Z')
    const env = { GATEWAY_MAX_TRACKED_ATTEMPTS: `${CAPACITY}` }
    const settings = readGatewaySettings(buildGatewayEnv('http://provider.invalid', env), createTempDirectory())
    const url = kind === 'postgres' && (await cluster.createDatabase())
    openStorage = () => {
      requestTracker = createRequestTracker(ports.clock)
      const dependencies = { requestTracker, prices: { table: createPriceTable() } }
      return url
        ? openPostgresStorage(ports, settings, url, dependencies)
        : openFileStorage(ports, settings, dependencies)
    }
    storage = await openStorage()
  })
  afterEach(() => storage.close())

  async function reopenStorage() {
    await storage.close()
    storage = await openStorage()
  }

  const buildLease = (overrides = {}) => ({
    keyId: generateUlid(nowMs++, ports.entropy),
    tokenHash: computeSha256Hex('token'),
    principal: {
      kind: 'role',
      id: SPECIAL_CHARACTERS,
      spawn_id: null,
      session_id: null,
      issue_number: 2 ** 53 - 1,
      pr_number: 1,
    },
    repoSlug: SPECIAL_CHARACTERS,
    repoClass: 'client',
    lane: 'anthropic',
    captureBodies: false,
    issuedAtMs: nowMs,
    expiresAtMs: nowMs + MINUTE_MS,
    binding: null,
    ...overrides,
  })

  async function claimAttempt(id, lease = buildLease()) {
    const attempt = {
      idHash: computeSha256Hex(id),
      signature: computeSha256Hex('signature'),
      verdict: { outcome: 'selected', reason: 'matched-policy', lane: 'anthropic' },
      keyId: lease?.keyId ?? null,
      recordedAtMs: nowMs,
      expiresAtMs: nowMs + 10 * MINUTE_MS,
    }
    return { attempt, lease, result: await storage.leases.claimAttempt(attempt, lease) }
  }

  test('an attempt and its lease are returned unchanged, including after a restart', async () => {
    const first = await claimAttempt('a')
    const held = await claimAttempt('b', null)
    await reopenStorage()
    const duplicate = await claimAttempt('a')

    expect([first.result, held.result]).toEqual([{ kind: 'recorded' }, { kind: 'recorded' }])
    expect(duplicate.result).toEqual({ kind: 'known', attempt: first.attempt })
    expect((await claimAttempt('b')).result).toEqual({ kind: 'known', attempt: held.attempt })
    expect(await storage.leases.findLease(first.lease.keyId)).toEqual(first.lease)
    expect(await storage.leases.findLease(duplicate.lease.keyId)).toBeNull()
  })

  test('of concurrent duplicate attempts, one is recorded and the rest return it', async () => {
    const claims = await Promise.all(Array.from({ length: 500 }, (_, index) => claimAttempt(`attempt-${index % 5}`)))

    const recordedClaims = claims.filter(({ result }) => result.kind === 'recorded')
    expect(recordedClaims).toHaveLength(5)
    for (const { result, attempt } of claims.filter((claim) => !recordedClaims.includes(claim))) {
      expect(result.attempt).toEqual(
        recordedClaims.find((recordedClaim) => recordedClaim.attempt.idHash === attempt.idHash).attempt,
      )
    }
    expect(await storage.leases.countLeases()).toEqual(new Map([['legacy-anthropic', 5]]))
  })

  test('a revoke removes the key permanently, and retains the attempt', async () => {
    const { lease } = await claimAttempt('a')

    const results = await Promise.all([storage.leases.revokeKey(lease.keyId), storage.leases.revokeKey(lease.keyId)])
    await reopenStorage()

    expect(results.sort()).toEqual([false, true])
    expect(await storage.leases.findLease(lease.keyId)).toBeNull()
    expect((await claimAttempt('a')).result.kind).toBe('known')
  })

  test('a key is invalid from its expiry, reaped or not', async () => {
    const lease = buildLease()
    await storage.leases.addUnboundLease(lease)

    nowMs = lease.expiresAtMs - 1
    await storage.leases.reapExpiredRecords()
    expect(await storage.leases.findLease(lease.keyId)).toEqual(lease)
    nowMs += 1
    expect(await storage.leases.findLease(lease.keyId)).toBeNull()
    expect(await storage.leases.listNewestLeases(10)).toEqual([])
    expect(await storage.leases.countLeases()).toEqual(new Map())
    expect(await storage.leases.revokeKey(lease.keyId)).toBe(false)
  })

  test('an expired attempt id is reusable, and its old key stays invalid if the clock goes back', async () => {
    const first = await claimAttempt('a')
    nowMs = first.attempt.expiresAtMs
    expect((await claimAttempt('a')).result.kind).toBe('recorded')

    nowMs = first.lease.issuedAtMs
    await reopenStorage()
    expect(await storage.leases.findLease(first.lease.keyId)).toBeNull()
    expect(await storage.leases.getStatus()).toEqual({ available: true, attempts: 1 })
  })

  test('the table fills exactly to capacity, still replays, and empties as attempts expire', async () => {
    const claims = await Promise.all(
      Array.from({ length: CAPACITY + 10 }, (_, index) => claimAttempt(`attempt-${index}`)),
    )

    expect(claims.map(({ result }) => result.kind)).toEqual([
      ...Array(CAPACITY).fill('recorded'),
      ...Array(10).fill('full'),
    ])
    expect(await storage.leases.findLease(claims.at(-1).lease.keyId)).toBeNull()
    expect((await claimAttempt('attempt-0')).result.kind).toBe('known')
    expect(await storage.leases.getStatus()).toEqual({ available: true, attempts: CAPACITY })

    nowMs += 10 * MINUTE_MS
    expect((await claimAttempt('late')).result.kind).toBe('recorded')
    await storage.leases.reapExpiredRecords()
    expect(await storage.leases.getStatus()).toEqual({ available: true, attempts: 1 })
  })

  test('leases are counted by provider and listed newest first', async () => {
    const leases = [buildLease(), buildLease({ lane: 'zai-harness' }), buildLease()]
    for (const lease of leases) await storage.leases.addUnboundLease(lease)

    expect(await storage.leases.countLeases()).toEqual(
      new Map([
        ['legacy-anthropic', 2],
        ['legacy-zai-harness', 1],
      ]),
    )
    for (const limit of [1, 2, 3, 4]) {
      expect(await storage.leases.listNewestLeases(limit)).toEqual(leases.toReversed().slice(0, limit))
    }
  })

  test('the leases of a repository are listed by any spelling of its slug', async () => {
    const slugs = ['acme-api', 'acme-api-2', ' Acme/API', SPECIAL_CHARACTERS]
    const leases = slugs.map((repoSlug) => buildLease({ repoSlug }))
    for (const lease of leases) await storage.leases.addUnboundLease(lease)

    expect(await storage.leases.listRepositoryLeases('acme-api')).toEqual([leases[2], leases[0]])
    expect(await storage.leases.listRepositoryLeases(SPECIAL_CHARACTERS)).toEqual([leases[3]])
  })

  const buildLedgerRow = (lease, index) => ({
    request_id: generateUlid(nowMs, ports.entropy),
    key_id: lease.keyId,
    principal: {
      id: ['Planner', 'planner', SPECIAL_CHARACTERS][index % 3],
      issue_number: [null, 7][index % 2],
      pr_number: null,
      spawn_id: [null, SPECIAL_CHARACTERS][index % 2],
    },
    repo_slug: ['acme-api', 'acme-web', SPECIAL_CHARACTERS, ''][index % 4],
    timestamp: new Date(nowMs + index * 60 * MINUTE_MS).toISOString(),
    status: index % 5 ? 'completed' : 'refused',
    status_code: 200,
    refusal_reason: index % 5 ? null : ['model-not-bound', 'duplicate-json-key'][index % 2],
    upstream_provider: 'anthropic',
    model_requested:
      index === 5
        ? 'refused-model'
        : index % 11
          ? [SPECIAL_CHARACTERS, 'claude-3', 'claude-2', 'claude-1'][index % 4]
          : null,
    model_served: index % 6 ? null : SPECIAL_CHARACTERS,
    policy_id: index % 7 ? 'pin' : null,
    input_tokens: index,
    output_tokens: 2 ** 33,
    cache_read_input_tokens: 3,
    cache_creation_input_tokens: 4,
    cost_usd: index % 5 && index % 9 ? 0.0089775 : null,
    estimated_cost_usd: index % 5 && !(index % 9) ? 0.5 : null,
  })

  async function appendRows(lease, count) {
    const rows = Array.from({ length: count }, (_, index) => buildLedgerRow(lease, index))
    for (const row of rows) requestTracker.endRequest({ lease }, row)
    const recorded = await Promise.all(
      rows.map((row) => new Promise((resolve) => storage.ledger.finishRequest(row, resolve))),
    )
    expect(recorded).toEqual(rows.map(() => true))
    return rows
  }

  const querySpend = (query) => storage.reports.querySpend(query, new AbortController().signal)

  test('spend equals the aggregate of the rows, for every query', async () => {
    expect((await querySpend({ by: 'repo' })).total.requests).toBe(0)
    const rows = await appendRows(buildLease(), 100)
    await reopenStorage()

    const filters = [
      {},
      { since: rows[10].timestamp, until: rows[60].timestamp },
      { repo: 'Acme/API', since: '0000-01-01' },
    ]
    for (const by of SPEND_DIMENSIONS) {
      for (const split of [undefined, 'model', 'issue', 'day']) {
        for (const filter of filters) {
          const query = spendQuerySchema.parse({ by, split, ...filter })
          const aggregator = createSpendAggregator(query)
          const { since = '', until = '9999' } = query
          for (const row of rows.filter(({ timestamp }) => timestamp >= since && timestamp < until))
            aggregator.add(getGroupKeys(row, SPEND_DIMENSIONS), getRowSums(row, getRecordedCost(row)))
          expect(await querySpend(query)).toEqual({ ...(await aggregator.buildReport()), unreadable_rows: 0 })
        }
      }
    }
  })

  test('a receipt counts only the rows of its own key, also after a restart', async () => {
    const [lease, unusedLease] = [buildLease(), buildLease()]
    await storage.leases.addUnboundLease(lease)
    await appendRows(lease, 11)
    await appendRows(buildLease(), 3)

    const expectedReceipt = {
      requests: 11,
      refusals: { 'model-not-bound': 2, 'duplicate-json-key': 1 },
      models: ['claude-1', 'claude-2', 'claude-3', SPECIAL_CHARACTERS],
      input_tokens: 55,
      output_tokens: 11 * 2 ** 33,
      cache_read_input_tokens: 33,
      cache_creation_input_tokens: 44,
      cost_usd: 0.0628425,
      estimated_cost_usd: 0.5,
      total_cost_usd: 0.5628425,
      unpriced_requests: 1,
      in_flight_requests: 0,
      models_served: [SPECIAL_CHARACTERS],
      accounts: ['legacy-anthropic'],
      upstream_errors: {},
      aborted_by: null,
    }
    const expectedReceipts = [expectedReceipt, expect.objectContaining({ requests: 0, refusals: {}, cost_usd: 0 })]
    const getReceipts = () => storage.reports.listReceipts([lease.keyId, unusedLease.keyId])
    expect(await getReceipts()).toEqual(expectedReceipts)
    await reopenStorage()
    expect(await getReceipts()).toEqual(expectedReceipts)
  })
})
