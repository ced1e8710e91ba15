import { catchNotFound, withFile } from '../../../io/files.ts'
import { createRetryingTask } from '../../../io/retrying-task.ts'
import type { Ports } from '../../../ports.ts'
import { getErrorCode } from '../../../protocol/failure.ts'
import type { LedgerRow } from '../../../protocol/ledger.ts'
import { BackfillTotals } from '../../budgets/backfill.ts'
import type { Scope } from '../../budgets/scope.ts'
import type { BudgetStore, CostGetter } from '../../ledger/store.ts'
import type { BudgetTotals } from './budget-totals.ts'
import { readRows } from './ledger-scan.ts'

const BACKFILL_RETRY_DELAY_MS = 1000

export interface FileBudgetStore extends BudgetStore {
  /** Charges `row`, which has just been appended to the ledger. */
  settleRow(row: LedgerRow): void
  close(): Promise<void>
}

export function createFileBudgetStore(
  { disk, clock, log }: Pick<Ports, 'disk' | 'clock' | 'log'>,
  { totals, ledgerPath, getCost }: { totals: BudgetTotals; ledgerPath: string; getCost: CostGetter },
): FileBudgetStore {
  const { counters, checkpointer } = totals
  /** For each scope that awaits its backfill: the index in `chargedRequestIds` of the first row charged to it. */
  const pendingScopes = new Map<string, { scope: Scope; firstChargedIndex: number }>()
  let chargedRequestIds: string[] = []

  /** Backfills the oldest pending scopes in one pass over the ledger. Rows that were charged live are skipped. */
  async function backfillScopes(signal: AbortSignal): Promise<void> {
    const entries = [...pendingScopes.values()]
    if (entries.length === 0) return
    // Afterwards the earlier rows are in the file, and the journal has dropped any former counters of these scopes.
    await checkpointer.waitUntilDurable()
    const groups = [...Map.groupBy(entries, (entry) => entry.firstChargedIndex)].map(([firstChargedIndex, group]) => ({
      firstChargedIndex,
      group,
      backfill: new BackfillTotals(
        group.map(({ scope }) => scope),
        clock.nowMs(),
      ),
    }))
    const scan = withFile(disk, ledgerPath, 'read', async (file) => {
      const { sizeBytes } = await file.stat()
      const chargedIndexes = new Map(chargedRequestIds.map((requestId, index) => [requestId, index]))
      const [since] = groups.map(({ backfill }) => backfill.since).sort()
      for await (const rows of readRows(file, 0, sizeBytes, since)) {
        signal.throwIfAborted()
        for (const row of rows) {
          const chargedIndex = chargedIndexes.get(row.request_id ?? '') ?? -1
          const cost = getCost(row)
          for (const { firstChargedIndex, backfill } of groups)
            if (chargedIndex < firstChargedIndex) backfill.addRow(row, cost)
        }
      }
    })
    await catchNotFound(scan).catch((error: unknown) => {
      if (!signal.aborted)
        log.error({ path: ledgerPath, code: getErrorCode(error) }, 'could not read the ledger for a new budget')
      throw error
    })
    for (const { group, backfill } of groups) {
      const scopes = group.filter((entry) => pendingScopes.get(entry.scope.id) === entry).map(({ scope }) => scope)
      for (const { id } of scopes) pendingScopes.delete(id)
      totals.completeBackfill(scopes, backfill.totals)
    }
    if (pendingScopes.size === 0) chargedRequestIds = []
    await checkpointer.waitUntilDurable()
  }

  const backfillTask = createRetryingTask(clock, { run: backfillScopes, retryDelayMs: BACKFILL_RETRY_DELAY_MS })

  return {
    settleRow(row) {
      if (pendingScopes.size > 0) chargedRequestIds.push(row.request_id)
      totals.settleRow(row, getCost(row))
    },
    setScopes(_revision, scopes) {
      const addedScopes = scopes.filter(({ id }) => !totals.scopes.byId.has(id))
      totals.replaceScopes(scopes)
      for (const scopeId of pendingScopes.keys()) if (!totals.scopes.byId.has(scopeId)) pendingScopes.delete(scopeId)
      for (const scope of addedScopes)
        pendingScopes.set(scope.id, { scope, firstChargedIndex: chargedRequestIds.length })
      if (addedScopes.length > 0) backfillTask.request()
    },
    waitForBackfill: backfillTask.waitUntilIdle,
    isBackfilled: (scopeId) => totals.backfilledScopes.has(scopeId),
    setCounterListener(listener) {
      totals.onCounterChange = listener
    },
    readSpent: async (counterIds) => new Map(counterIds.map((id) => [id, counters.find(id)?.spent ?? 0n])),
    listCounters: async (queries, limit) =>
      queries.map((query) =>
        counters.listMatching(query, limit).map(({ counterId, spent, reserved }) => ({ counterId, spent, reserved })),
      ),
    async claimAlert(counterId, alertName) {
      const counter = counters.find(counterId)
      if (!counter) return 'unavailable'
      return counter.deliveredAlerts?.includes(alertName) ? 'delivered' : 'claimed'
    },
    async markAlertDelivered(counterId, alertName) {
      const counter = counters.find(counterId)
      if (!counter) return
      counter.deliveredAlerts = [...(counter.deliveredAlerts ?? []), alertName]
      checkpointer.getPendingChanges().changedCounters.add(counter)
    },
    deleteObsoleteCounters: async () => totals.deleteObsoleteCounters(clock.nowMs()),
    close: backfillTask.close,
  }
}
