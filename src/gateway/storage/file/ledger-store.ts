import { dirname, join } from 'node:path'
import { ensureDirectory } from '../../../io/files.ts'
import { createLineAppender } from '../../../io/line-appender.ts'
import { openLineFile } from '../../../io/line-file.ts'
import type { Ports } from '../../../ports.ts'
import { Failure } from '../../../protocol/failure.ts'
import type { LeaseFinder } from '../../keys/store.ts'
import {
  type CostGetter,
  createRefusalLimiter,
  type LedgerStore,
  logUnconfirmedRows,
  toUnbilledRow,
} from '../../ledger/store.ts'
import { createPathErrorHandler } from '../storage.ts'
import { createFileBudgetStore } from './budget-store.ts'
import { BudgetTotals } from './budget-totals.ts'
import { type Journal, openJournal, readJournal } from './journal.ts'
import { recoverAbandonedRequests } from './recovery.ts'

const RECENT_REQUEST_COUNT = 4096
const RESERVED = { kind: 'reserved' } as const
const UNAVAILABLE = { kind: 'unavailable' } as const

export interface FileLedgerOptions {
  stateDir: string
  ledgerPath: string
  /** The number of obsolete journal records that never triggers compaction. */
  slackRecords: number
  leases: LeaseFinder
  getCost: CostGetter
}

/** Returns a function that reports whether its argument is among at least the last `RECENT_REQUEST_COUNT` arguments. */
function createRepeatDetector(): (requestId: string) => boolean {
  let [previousIds, currentIds] = [new Set<string>(), new Set<string>()]
  return (requestId) => {
    if (currentIds.has(requestId) || previousIds.has(requestId)) return true
    if (currentIds.add(requestId).size >= RECENT_REQUEST_COUNT) [previousIds, currentIds] = [currentIds, new Set()]
    return false
  }
}

/** Opens the row log and the request journal, and recovers from a crash. The caller must hold the lock on `stateDir`. */
export async function openFileLedger(
  ports: Pick<Ports, 'disk' | 'locks' | 'clock' | 'log'>,
  { stateDir, ledgerPath, slackRecords, leases, getCost }: FileLedgerOptions,
): Promise<LedgerStore> {
  const { disk, log } = ports
  // Recovery truncates the file to the length that this process wrote, which would delete another writer's rows.
  await ensureDirectory(disk, dirname(ledgerPath))
  const lock = await ports.locks.tryAcquire(`${ledgerPath}.lock`)
  if (!lock) {
    throw new Failure('usage', 'another gateway is writing to GATEWAY_LEDGER_PATH', 'give each gateway its own ledger')
  }
  await using stack = new AsyncDisposableStack()
  stack.defer(() => lock.release())
  const path = join(stateDir, 'request-journal.jsonl')
  const state = await readJournal(disk, path).catch(createPathErrorHandler('GATEWAY_STATE_DIR'))
  const output = await openLineFile(disk, ledgerPath)
  const rows = createLineAppender(ports, { path: ledgerPath, description: 'the ledger', output })
  let journal: Journal
  try {
    const count = await recoverAbandonedRequests({ state, disk, ledgerPath, ledgerFile: output, leases, getCost })
    if (count > 0) log.warn({ count }, 'recorded the requests that were open when the gateway died as interrupted')
    journal = await openJournal(ports, { path, state, slackRecords }).catch(createPathErrorHandler('GATEWAY_STATE_DIR'))
  } catch (error) {
    await output.file.close().catch(() => {})
    throw error
  }
  const totals = new BudgetTotals(state, { rows, journal })
  const budgets = createFileBudgetStore(ports, { totals, ledgerPath, getCost })
  stack.defer(async () => {
    const backfillStopped = budgets.close()
    // The next start must not charge rows that are restored or reordered while the gateway is stopped.
    totals.checkpointer.getPendingChanges().lastRequestId = null
    try {
      logUnconfirmedRows(log, await rows.close())
    } finally {
      await totals.checkpointer.waitUntilIdle()
      await journal.close()
      await backfillStopped
    }
  })
  const resources = stack.move()
  const isWritable = () => rows.isWritable() && journal.isWritable()
  const isDropped = createRefusalLimiter(rows.isWritable)
  const isRepeated = createRepeatDetector()

  return {
    budgets,
    isWritable,
    reserveRequest(reservation, done) {
      const previous = totals.releaseReservation(reservation.row.request_id)
      if (previous) totals.notifyCounters(previous.counters)
      const spentByCounterId = totals.findBlockingLimits(reservation.limits)
      if (spentByCounterId || !isWritable()) {
        if (previous) journal.append({ start: toUnbilledRow(previous.row) })
        return done(spentByCounterId ? { kind: 'blocked', spentByCounterId } : UNAVAILABLE)
      }
      totals.addReservation(reservation)
      journal.append({ start: reservation.row }, (isWritten) => done(isWritten ? RESERVED : UNAVAILABLE))
    },
    finishRequest(row, done) {
      if (isRepeated(row.request_id)) return void rows.waitUntilSynced().then(done)
      if (!state.starts.has(row.request_id) && isDropped(row)) return done(false)
      // `done` may finish other requests, so it must not run between the append and the charge.
      const isRowsWritable = rows.isWritable()
      rows.append(JSON.stringify(row), isRowsWritable ? done : undefined)
      budgets.settleRow(row)
      if (!isRowsWritable) done(false)
    },
    reopen: rows.reopen,
    close: () => resources.disposeAsync(),
  }
}
