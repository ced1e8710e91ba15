import { createBatcher } from '../../../io/batcher.ts'
import { createOutageTracker, StoreUnavailable } from '../../../io/outage.ts'
import type { Ports } from '../../../ports.ts'
import { getErrorCode } from '../../../protocol/failure.ts'
import type { LedgerRow } from '../../../protocol/ledger.ts'
import { type LedgerStore, logUnconfirmedRows } from '../../ledger/store.ts'
import { openSpool } from './spool.ts'

const MAX_BATCH_SIZE = 500
const RETRY_DELAY_MS = 500

// Inserting an empty batch probes for write access: it fails on a standby, for example.
const NO_ROWS: LedgerRow[] = []

/**
 * Inserts each row before its response ends, so that every replica sees it immediately. During an outage rows are
 * written to `spoolDirectory`, so that open streams can finish, and are inserted when the database recovers.
 */
export async function openRowRecorder(
  { disk, clock, log }: Pick<Ports, 'disk' | 'clock' | 'log'>,
  insertBatch: (rows: readonly LedgerRow[]) => Promise<unknown>,
  spoolDirectory: string,
): Promise<Pick<LedgerStore, 'isWritable' | 'finishRequest' | 'close'>> {
  const spool = await openSpool(disk, spoolDirectory)
  /** Rows that could be written to neither the database nor the spool. */
  const pendingRows: LedgerRow[] = []
  const pendingAppends = new Set<Promise<unknown>>()
  // Active from a failed insert until all spooled and pending rows have been inserted.
  const outage = createOutageTracker(
    { clock, log },
    {
      description: 'the ledger',
      effect: 'requests are refused',
      logFields: { spool: spoolDirectory },
      retryDelayMs: RETRY_DELAY_MS,
      recover: recoverFromOutage,
    },
  )
  const isWritable = () => !outage.isActive()
  let hasLoggedSpoolError = false
  let isDatabaseDown = false
  let activeSpoolWrites = 0
  let spooledBatchCount = 0

  async function deliverBacklog(): Promise<void> {
    while (pendingRows.length > 0) {
      const rows = pendingRows.slice(0, MAX_BATCH_SIZE)
      await insertBatch(rows)
      pendingRows.splice(0, rows.length)
    }
    for (const path of await spool.deliverBatches(insertBatch))
      log.error({ path }, 'a spooled ledger file is damaged; it is left as it is')
  }

  async function recoverFromOutage(): Promise<void> {
    try {
      // Rows spooled during a pass need another pass.
      for (let batchesBefore = -1; activeSpoolWrites > 0 || spooledBatchCount !== batchesBefore; ) {
        batchesBefore = spooledBatchCount
        await insertBatch(NO_ROWS)
        // Requests are still refused. Insert their rows directly, or the spool would never become empty.
        isDatabaseDown = false
        await deliverBacklog()
      }
      hasLoggedSpoolError = false
      outage.end()
    } catch (error) {
      if (hasLoggedSpoolError || error instanceof StoreUnavailable) return
      hasLoggedSpoolError = true
      log.error({ code: getErrorCode(error), spool: spoolDirectory }, 'the spool cannot be read or emptied')
    }
  }

  async function recordRows(rows: LedgerRow[]): Promise<boolean> {
    if (!isDatabaseDown) {
      try {
        await insertBatch(rows)
        return true
      } catch (error) {
        isDatabaseDown = true
        outage.begin(error)
      }
    }
    activeSpoolWrites += 1
    try {
      await spool.writeBatch(rows)
      return true
    } catch {
      pendingRows.push(...rows)
      return false
    } finally {
      activeSpoolWrites -= 1
      spooledBatchCount += 1
    }
  }

  const enqueueRow = createBatcher(clock, {
    maxItems: MAX_BATCH_SIZE,
    run: (rows: LedgerRow[]) => recordRows(rows).then((isRecorded) => rows.map(() => isRecorded)),
  })

  await insertBatch(NO_ROWS)
  await deliverBacklog()

  return {
    isWritable,
    finishRequest(row, done) {
      const append = enqueueRow(row).then((isRecorded) => {
        pendingAppends.delete(append)
        done(isRecorded)
      })
      pendingAppends.add(append)
    },
    async close() {
      await Promise.all(pendingAppends)
      await outage.close()
      if (isWritable()) return
      await deliverBacklog().catch(async () => {
        log.warn({ spool: spoolDirectory }, 'spooled ledger rows wait for the next start on this state directory')
        if (pendingRows.length === 0) return
        await spool.writeBatch(pendingRows).catch(() =>
          logUnconfirmedRows(
            log,
            pendingRows.map((row) => JSON.stringify(row)),
          ),
        )
      })
    },
  }
}
