import { withTimeout } from '../../../io/time.ts'
import type { Ports } from '../../../ports.ts'
import { generateUlid } from '../../../protocol/tokens.ts'
import { type CostGetter, createRefusalLimiter, type LedgerStore } from '../../ledger/store.ts'
import { createPostgresBudgetStore } from './budget-store.ts'
import type { Database } from './database.ts'
import { startHeartbeat } from './heartbeat.ts'
import { createReserver } from './reservations.ts'
import { openRowRecorder } from './row-recorder.ts'
import { createRowWriter } from './row-writer.ts'
import { ScopeRegistry } from './scope-registry.ts'

/** A backfill may be waiting for an unresponsive database. Another replica, or the next start, repeats it. */
const BACKFILL_STOP_TIMEOUT_MS = 2000

export interface PostgresLedgerOptions {
  writes: Database
  background: Database
  spoolDirectory: string
  getCost: CostGetter
}

export async function openPostgresLedger(
  ports: Pick<Ports, 'disk' | 'clock' | 'entropy' | 'log'>,
  { writes, background, spoolDirectory, getCost }: PostgresLedgerOptions,
): Promise<LedgerStore> {
  const { clock, entropy } = ports
  // The id belongs to this process, so the start records of its predecessor count as those of a dead replica.
  const replicaId = generateUlid(clock.nowMs(), entropy)
  const registry = new ScopeRegistry({ writes, background, clock, getCost })
  const writeRows = createRowWriter({
    writes,
    registry,
    getCost,
    onCounterChange: (counterId, spent) => budgets.onCounterChange(counterId, spent),
  })
  const budgets = createPostgresBudgetStore(clock, { writes, background, registry, replicaId })
  const recorder = await openRowRecorder(ports, writeRows, spoolDirectory).catch(async (error: unknown) => {
    await budgets.close()
    throw error
  })
  const reserveRequest = createReserver(clock, writes, registry, replicaId)
  const stopHeartbeat = startHeartbeat(ports, { writes, replicaId, writeRows })
  const isDropped = createRefusalLimiter(recorder.isWritable)
  /** The unfinished requests that may have a start record, which only their row deletes. */
  const startedRequestIds = new Set<string>()

  return {
    budgets,
    isWritable: recorder.isWritable,
    reserveRequest(reservation, done) {
      if (!recorder.isWritable()) return done({ kind: 'unavailable' })
      startedRequestIds.add(reservation.row.request_id)
      reserveRequest(reservation).then(done, () => done({ kind: 'unavailable' }))
    },
    finishRequest(row, done) {
      if (!startedRequestIds.delete(row.request_id) && isDropped(row)) done(false)
      else recorder.finishRequest(row, done)
    },
    reopen: async () => {},
    async close() {
      await Promise.all([
        withTimeout(clock, BACKFILL_STOP_TIMEOUT_MS, budgets.close()),
        stopHeartbeat(),
        recorder.close(),
      ])
    },
  }
}
