import type { Ports } from '../../../ports.ts'
import type { LedgerRow } from '../../../protocol/ledger.ts'
import { toUnbilledRow } from '../../ledger/store.ts'
import type { Database } from './database.ts'

const HEARTBEAT_INTERVAL_MS = 10_000
/** On the database's clock. With the interval, a dead replica's requests are recorded within 40 seconds. */
const REPLICA_TIMEOUT_SECONDS = 30
/**
 * After a database outage every heartbeat is stale. A replica expires the others only after this many consecutive
 * heartbeats of its own, by which time they have sent one too.
 */
const MIN_CONSECUTIVE_HEARTBEATS = 3
const MAX_RECOVERED_PER_STATEMENT = 500

// A start record whose request already has a row comes from a statement that timed out and committed late.
const HEARTBEAT_STATEMENT = {
  name: 'heartbeat',
  text: `with beat as (
      insert into hfroute_replicas values ($1, now()) on conflict (replica_id) do update set seen_at = now()),
    forgotten as (
      delete from hfroute_replicas where replica_id = any(array(select replica_id from hfroute_replicas
        where replica_id <> $1 and seen_at < now() - interval '1 day' for update skip locked)))
    select line, is_released from hfroute_open_requests request
    where case when replica_id = $1 then exists (select from hfroute_ledger where request_id = request.request_id)
      else $2 and started_at < now() - interval '${REPLICA_TIMEOUT_SECONDS} s' and not exists (
        select from hfroute_replicas
        where replica_id = request.replica_id and seen_at >= now() - interval '${REPLICA_TIMEOUT_SECONDS} s') end
    limit ${MAX_RECOVERED_PER_STATEMENT}`,
}

export interface HeartbeatOptions {
  writes: Database
  replicaId: string
  writeRows(rows: LedgerRow[]): Promise<number>
}

/** Announces this replica, and records the open requests of dead ones. The returned function stops it. */
export function startHeartbeat(
  { clock, log }: Pick<Ports, 'clock' | 'log'>,
  { writes, replicaId, writeRows }: HeartbeatOptions,
): () => Promise<void> {
  let consecutiveCount = 0
  let heartbeat = Promise.resolve()
  let isStopped = false

  async function recoverAbandonedRequests(): Promise<void> {
    const canExpireReplicas = ++consecutiveCount >= MIN_CONSECUTIVE_HEARTBEATS
    for (let hasMore = true; hasMore && !isStopped; ) {
      const records = await writes.query<{ line: string; is_released: boolean }>(
        HEARTBEAT_STATEMENT,
        replicaId,
        canExpireReplicas,
      )
      hasMore = records.length === MAX_RECOVERED_PER_STATEMENT
      if (records.length === 0) return
      const count = await writeRows(
        records.map(({ line, is_released }) => (is_released ? toUnbilledRow(JSON.parse(line)) : JSON.parse(line))),
      )
      if (count > 0) log.warn({ count }, 'recorded the open requests of a dead replica as interrupted')
    }
  }

  let cancelTimer = clock.setTimeout(HEARTBEAT_INTERVAL_MS, function sendHeartbeat() {
    // The database logs its own failures.
    heartbeat = recoverAbandonedRequests()
      .catch(() => {
        consecutiveCount = 0
      })
      .then(() => {
        if (!isStopped) cancelTimer = clock.setTimeout(HEARTBEAT_INTERVAL_MS, sendHeartbeat)
      })
  })

  return () => {
    isStopped = true
    cancelTimer()
    return heartbeat
  }
}
