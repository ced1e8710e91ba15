import { createBatcher } from '../../../io/batcher.ts'
import type { Clock } from '../../../ports.ts'
import { isLegacyAccountId } from '../../../protocol/account.ts'
import { getLegacyAccountId } from '../../../protocol/model.ts'
import { toRepositorySlug } from '../../../protocol/repo.ts'
import { createClockStepDetector } from '../../keys/clock-step.ts'
import { type Attempt, type ClaimResult, getLeaseAccountIds, type Lease, type LeaseStore } from '../../keys/store.ts'
import type { OperatorStore } from '../../operator/types.ts'
import type { Database, Statement } from './database.ts'

const MAX_BATCH_SIZE = 200
const REAP_BATCH_SIZE = 5000

const CLAIM_STATEMENT = { name: 'claim', text: 'select hfroute_claim($1, $2, $3) as answers' }
const FIND_STATEMENT = {
  name: 'find',
  text: `select (select max(revision) from hfroute_audit) as revision,
    array(select lease from hfroute_leases where key_id = any($1)) as leases`,
}
const ADD_STATEMENT = {
  name: 'add',
  text: 'insert into hfroute_leases select * from json_populate_recordset(null::hfroute_leases, $1)',
}
const REVOKE_STATEMENT = {
  name: 'revoke',
  text: 'delete from hfroute_leases where key_id = any($1) returning key_id, expires_ms',
}
const COUNT_STATEMENT = { text: 'select lane, count(*)::int from hfroute_leases where expires_ms > $1 group by lane' }
const NEWEST_STATEMENT = {
  text: 'select lease from hfroute_leases where expires_ms > $1 order by key_id desc limit $2',
}
const REPOSITORY_STATEMENT = {
  text: 'select lease from hfroute_leases where expires_ms > $1 and lease ilike any($2) order by key_id desc',
}
// The delete matches no rows, but fails on a read-only server.
const STATUS_STATEMENT = {
  name: 'status',
  text: `with probe as (delete from hfroute_state where false)
    select attempts - (select count(*)::int from hfroute_attempts where expires_ms <= $1) as attempts
    from hfroute_state`,
}
const REAP_STATEMENT = { text: 'select hfroute_reap($1, $2) as reaped' }

/** Nothing is cached, so a revoke takes effect on every replica as soon as it commits. */
export function createPostgresLeaseStore(
  database: Database,
  clock: Clock,
  maxTrackedAttempts: number,
  operatorState: OperatorStore,
): LeaseStore {
  const detectClockStep = createClockStepDetector(clock)
  let pendingReapMs: number | null = null

  async function reapExpiredRecords(nowMs: number): Promise<void> {
    // Reap in batches, because mints block while one runs.
    for (let reaped = REAP_BATCH_SIZE; reaped >= REAP_BATCH_SIZE; ) {
      const [row] = await database.query<{ reaped: number }>(REAP_STATEMENT, nowMs, REAP_BATCH_SIZE)
      reaped = row?.reaped ?? 0
    }
  }

  /**
   * Deletes the leases that a backward step of this replica's clock would revive. A failure leaves it pending. It runs
   * before each write too, so that it never deletes a lease that was minted after the step.
   */
  async function handleClockStep(): Promise<void> {
    pendingReapMs ??= detectClockStep()
    if (pendingReapMs === null) return
    await reapExpiredRecords(pendingReapMs)
    pendingReapMs = null
  }

  const findLease = createBatcher(clock, {
    maxItems: MAX_BATCH_SIZE,
    async run(keyIds: string[]) {
      await handleClockStep()
      const [row] = await database.query<{ revision: string | null; leases: string[] }>(FIND_STATEMENT, keyIds)
      if (Number(row?.revision) > operatorState.getRevision()) await operatorState.refresh()
      const leases = (row?.leases ?? []).map((lease): Lease => JSON.parse(lease))
      const nowMs = clock.nowMs()
      const activeLeases = new Map<string, Lease>()
      for (const lease of leases) {
        if (lease.expiresAtMs > nowMs) activeLeases.set(lease.keyId, lease)
        // Deleted, so that no replica accepts the key again, whatever its clock shows. The database logs a failure.
        else revokeKey(lease.keyId).catch(() => {})
      }
      return keyIds.map((keyId) => activeLeases.get(keyId) ?? null)
    },
  })

  const enqueueClaim = createBatcher(clock, {
    maxItems: MAX_BATCH_SIZE,
    async run(claims: Array<[Attempt, Lease | null]>) {
      await handleClockStep()
      const rows = JSON.stringify(claims.map(([attempt, lease]) => toClaimRow(attempt, lease)))
      const [row] = await database.query<{ answers: string[] }>(
        CLAIM_STATEMENT,
        rows,
        maxTrackedAttempts,
        clock.nowMs(),
      )
      return (row?.answers ?? []).map(toClaimResult)
    },
  })

  const addUnboundLease = createBatcher(clock, {
    maxItems: MAX_BATCH_SIZE,
    async run(leases: Lease[]) {
      await handleClockStep()
      await database.query(ADD_STATEMENT, JSON.stringify(leases.map(toLeaseRow)))
      return leases.map(() => 'recorded' as const)
    },
  })

  const revokeKey = createBatcher(clock, {
    maxItems: MAX_BATCH_SIZE,
    async run(keyIds: string[]) {
      const rows = await database.query<{ key_id: string; expires_ms: string }>(REVOKE_STATEMENT, keyIds)
      const revokedKeyIds = new Set(
        rows.filter((row) => Number(row.expires_ms) > clock.nowMs()).map((row) => row.key_id),
      )
      return keyIds.map((keyId) => revokedKeyIds.delete(keyId))
    },
  })

  /**
   * Concurrent callers share one execution of `statement`, so that views cannot exhaust the connections that mints and
   * requests need.
   */
  function createCoalescedQuery<Row extends object>(statement: Statement): () => Promise<Row[]> {
    const enqueueQuery = createBatcher(clock, {
      maxItems: Number.MAX_SAFE_INTEGER,
      async run(callers: null[]) {
        const rows = await database.query<Row>(statement, clock.nowMs())
        return callers.map(() => rows)
      },
    })
    return () => enqueueQuery(null)
  }
  const queryStatus = createCoalescedQuery<{ attempts: number }>(STATUS_STATEMENT)
  const queryLeaseCounts = createCoalescedQuery<{ lane: string; count: number }>(COUNT_STATEMENT)

  const listNewestLeases = createBatcher(clock, {
    maxItems: MAX_BATCH_SIZE,
    async run(limits: number[]) {
      const leases = parseLeases(await database.query(NEWEST_STATEMENT, clock.nowMs(), Math.max(...limits)))
      return limits.map((limit) => leases.slice(0, limit))
    },
  })

  const listRepositoryLeases = createBatcher(clock, {
    maxItems: MAX_BATCH_SIZE,
    async run(slugs: string[]) {
      // The patterns select a superset, because a stored slug may differ in case and separators.
      const patterns = slugs.map((slug) => `%"repoSlug":"%${slug.replace(/[^a-z0-9]+/g, '%')}%`)
      const leases = parseLeases(await database.query(REPOSITORY_STATEMENT, clock.nowMs(), patterns))
      const leasesBySlug = Map.groupBy(leases, ({ repoSlug }) => toRepositorySlug(repoSlug))
      return slugs.map((slug) => leasesBySlug.get(slug) ?? [])
    },
  })

  return {
    findLease,
    claimAttempt: (attempt, lease) => enqueueClaim([attempt, lease]),
    addUnboundLease,
    revokeKey,
    async countLeases() {
      return new Map((await queryLeaseCounts()).map(({ lane, count }) => [parseLaneColumn(lane), count]))
    },
    listNewestLeases,
    listRepositoryLeases,
    async getStatus() {
      const [row] = await queryStatus().catch(() => [])
      return { available: row !== undefined, attempts: row?.attempts ?? null }
    },
    reapExpiredRecords: () => reapExpiredRecords(clock.nowMs()),
    close: async () => {},
  }
}

// The `lane` column holds the provider for a legacy account, as in 0.1.0, and otherwise the prefixed account id.
const ACCOUNT_PREFIX = 'account:'

function toLaneColumn(lease: Lease): string {
  const [accountId] = getLeaseAccountIds(lease)
  return isLegacyAccountId(accountId) ? lease.lane : ACCOUNT_PREFIX + accountId
}

const parseLaneColumn = (lane: string): string =>
  lane.startsWith(ACCOUNT_PREFIX) ? lane.slice(ACCOUNT_PREFIX.length) : getLegacyAccountId(lane)

// Records are sent and stored as JSON in `text` columns, the only way for PostgreSQL to store a NUL or a lone
// surrogate.
const toLeaseRow = (lease: Lease) => ({
  key_id: lease.keyId,
  lane: toLaneColumn(lease),
  expires_ms: lease.expiresAtMs,
  lease: JSON.stringify(lease),
})

const toClaimRow = (attempt: Attempt, lease: Lease | null) => ({
  id_hash: attempt.idHash,
  kept_until_ms: attempt.expiresAtMs,
  attempt: JSON.stringify(attempt),
  ...(lease && toLeaseRow(lease)),
})

const parseLeases = (rows: Array<{ lease: string }>): Lease[] => rows.map(({ lease }) => JSON.parse(lease))

const toClaimResult = (result: string): ClaimResult =>
  result === 'recorded' || result === 'full' ? { kind: result } : { kind: 'known', attempt: JSON.parse(result) }
