import { createBatcher } from '../../../io/batcher.ts'
import { createRetryingTask } from '../../../io/retrying-task.ts'
import { formatIsoTime } from '../../../io/time.ts'
import type { Clock } from '../../../ports.ts'
import { RETAINED_PERIOD_COUNT, RETENTION_GRACE_MS } from '../../budgets/retention.ts'
import type { Scope } from '../../budgets/scope.ts'
import type { AlertClaim, BudgetStore, CounterListener, CounterState } from '../../ledger/store.ts'
import type { Database } from './database.ts'
import type { ScopeRegistry } from './scope-registry.ts'

const SYNC_RETRY_DELAY_MS = 500
const MAX_BATCH_SIZE = 200

const READ_STATEMENT = {
  name: 'read-counters',
  text: 'select counter_id, spent::text from hfroute_budget_counters where counter_id = any($1)',
}
// A prefix ends in "|", and "}" is the next character.
const LIST_STATEMENT = {
  name: 'list-counters',
  text: `select query_index::int - 1 as query_index, counter_id, spent::text, reserved::text
    from unnest($1::text[], $2::numeric[]) with ordinality as query (prefix, min_spent, query_index), lateral (
      select * from hfroute_budget_counters
      where counter_id >= prefix and counter_id < left(prefix, -1) || '}' and spent >= min_spent
      order by spent desc, counter_id limit $3) counter
    order by query_index, counter.spent desc, counter_id`,
}
// The claim outlasts one delivery attempt and the delay before the next, which renews it.
const CLAIM_ALERT_STATEMENT = {
  name: 'claim-alert',
  text: `with claim as (
      insert into hfroute_budget_alerts as alert
      select counter_id, $2, $3, now() + interval '60 s' from hfroute_budget_counters where counter_id = $1
      on conflict (counter_id, name) do update set replica_id = $3, claimed_until = excluded.claimed_until
      where alert.claimed_until < now() or alert.claimed_until is not null and alert.replica_id = $3 returning name)
    select 'claimed' as result from claim union all
    select 'delivered' from hfroute_budget_alerts where counter_id = $1 and name = $2 and claimed_until is null`,
}
const MARK_ALERT_STATEMENT = {
  name: 'mark-alert',
  text: 'update hfroute_budget_alerts set claimed_until = null where counter_id = $1 and name = $2',
}
const DELETE_OBSOLETE_STATEMENT = {
  name: 'delete-counters',
  text: `with periods as (
      select split_part(counter_id, '|', 1) as scope_id, split_part(counter_id, '|', 2) as period_start
      from hfroute_budget_counters group by 1, 2),
    old_periods as (
      select scope_id, period_start, rank() over (partition by scope_id order by period_start desc) from periods
      where period_start <> '' and period_start < $1)
    delete from hfroute_budget_counters where counter_id = any(array(
      select counter_id from hfroute_budget_counters
      where open_count = 0 and (expires_ms < hfroute_cutoff($2) - ${RETENTION_GRACE_MS}
        or (split_part(counter_id, '|', 1), split_part(counter_id, '|', 2)) in (
          select scope_id, period_start from old_periods where rank > ${RETAINED_PERIOD_COUNT}))
      for update skip locked))`,
}

export interface PostgresBudgetStore extends BudgetStore {
  onCounterChange: CounterListener
  close(): Promise<void>
}

export function createPostgresBudgetStore(
  clock: Clock,
  {
    writes,
    background,
    registry,
    replicaId,
  }: { writes: Database; background: Database; registry: ScopeRegistry; replicaId: string },
): PostgresBudgetStore {
  let expected: { revision: number; scopes: readonly Scope[] } = { revision: 0, scopes: [] }
  let notifyCounterChange: CounterListener = () => {}
  const syncTask = createRetryingTask(clock, {
    retryDelayMs: SYNC_RETRY_DELAY_MS,
    async run(signal) {
      await registry.registerScopes(expected.revision, expected.scopes)
      await registry.completeBackfills(signal)
    },
  })
  const isSynchronized = () => {
    const { byId } = registry.state.scopes
    return byId.size === expected.scopes.length && expected.scopes.every(({ id }) => byId.get(id)?.isBackfilled)
  }
  // The replica that changed the scopes may have died before their backfill, or may have had an older revision.
  registry.onStateChange = () => {
    if (!isSynchronized()) syncTask.request()
  }

  const readSpent = createBatcher(clock, {
    maxItems: MAX_BATCH_SIZE,
    async run(idLists: Array<readonly string[]>) {
      const rows = await writes.query<{ counter_id: string; spent: string }>(READ_STATEMENT, [
        ...new Set(idLists.flat()),
      ])
      const spentByCounterId = new Map(rows.map(({ counter_id, spent }) => [counter_id, BigInt(spent)]))
      return idLists.map(() => spentByCounterId)
    },
  })

  return {
    setScopes(revision, scopes) {
      expected = { revision, scopes }
      if (revision > 0) syncTask.request()
    },
    waitForBackfill: syncTask.waitUntilIdle,
    isBackfilled: (scopeId) => registry.state.scopes.byId.get(scopeId)?.isBackfilled ?? false,
    setCounterListener(listener) {
      notifyCounterChange = listener
    },
    onCounterChange: (counterId, spent) => notifyCounterChange(counterId, spent),
    readSpent,
    async listCounters(queries, limit) {
      type Row = { query_index: number; counter_id: string; spent: string; reserved: string }
      const prefixes = queries.map(({ prefix }) => prefix)
      const rows = await background.query<Row>(
        LIST_STATEMENT,
        prefixes,
        queries.map(({ minSpent }) => String(minSpent)),
        limit,
      )
      const results = queries.map((): CounterState[] => [])
      for (const { query_index, counter_id, spent, reserved } of rows)
        results[query_index]?.push({ counterId: counter_id, spent: BigInt(spent), reserved: BigInt(reserved) })
      return results
    },
    async claimAlert(counterId, alertName) {
      const [row] = await background.query<{ result: AlertClaim }>(
        CLAIM_ALERT_STATEMENT,
        counterId,
        alertName,
        replicaId,
      )
      return row?.result ?? 'unavailable'
    },
    async markAlertDelivered(counterId, alertName) {
      await background.query(MARK_ALERT_STATEMENT, counterId, alertName)
    },
    async deleteObsoleteCounters() {
      await background.query(
        DELETE_OBSOLETE_STATEMENT,
        formatIsoTime(clock.nowMs() - RETENTION_GRACE_MS),
        clock.nowMs(),
      )
    },
    close: syncTask.close,
  }
}
