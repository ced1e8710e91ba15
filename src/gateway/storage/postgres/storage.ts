import { join } from 'node:path'
import { StoreUnavailable } from '../../../io/outage.ts'
import { withTimeout } from '../../../io/time.ts'
import type { Ports } from '../../../ports.ts'
import { openOperatorStore } from '../../operator/store.ts'
import type { GatewaySettings } from '../../settings.ts'
import { createCostGetter, createPathErrorHandler, type Storage, type StorageDependencies } from '../storage.ts'
import { createPostgresAuditLog } from './audit-log.ts'
import { connectDatabase } from './database.ts'
import { toDatabaseFailure } from './failure.ts'
import { createPostgresLeaseStore } from './lease-store.ts'
import { openPostgresLedger } from './ledger-store.ts'
import { migrateSchema } from './migrations/index.ts'
import { openPostgresReports } from './reports.ts'

// Separate pools, so that a long report never blocks a mint or a request. Each serving statement is batched, so it uses
// at most one connection.
const SERVING_POOL = { maxConnections: 8, timeoutMs: 2000 }
const REPORTING_POOL = { maxConnections: 2, timeoutMs: 60_000 }
/** For backfills, budget views and alerts. Requests wait for a backfill, so it must not queue behind reports. */
const BUDGET_POOL = { maxConnections: 2, timeoutMs: 60_000 }

export async function openPostgresStorage(
  ports: Ports,
  settings: GatewaySettings,
  url: string,
  dependencies: StorageDependencies,
): Promise<Storage> {
  const writes = connectDatabase(url, SERVING_POOL, ports)
  const reporting = connectDatabase(url, REPORTING_POOL, ports)
  const background = connectDatabase(url, BUDGET_POOL, ports)
  const closePools = () =>
    withTimeout(
      ports.clock,
      SERVING_POOL.timeoutMs,
      Promise.all([writes.close(), reporting.close(), background.close()]),
    )
  try {
    await migrateSchema(reporting)
    const operatorState = await openOperatorStore(ports.clock, createPostgresAuditLog(writes))
    const ledger = await openPostgresLedger(ports, {
      writes,
      background,
      spoolDirectory: join(settings.stateDir, 'spool'),
      getCost: createCostGetter(dependencies.prices),
    })
    const reports = openPostgresReports(ports, {
      ...dependencies,
      serving: writes,
      reporting,
      isLedgerWritable: ledger.isWritable,
    })
    return {
      kind: 'postgres',
      leases: createPostgresLeaseStore(writes, ports.clock, settings.maxTrackedAttempts, operatorState),
      operatorState,
      ledger,
      reports,
      async close() {
        // A report may be waiting for an unresponsive database.
        const reportsClosed = withTimeout(ports.clock, SERVING_POOL.timeoutMs, reports.close())
        await Promise.all([ledger.close(), reportsClosed]).finally(closePools)
      },
    }
  } catch (error) {
    await closePools()
    if (!(error instanceof StoreUnavailable)) return createPathErrorHandler('GATEWAY_STATE_DIR')(error)
    throw toDatabaseFailure(error)
  }
}
