import { join } from 'node:path'
import { ensureDirectory } from '../../../io/files.ts'
import type { Ports } from '../../../ports.ts'
import { Failure } from '../../../protocol/failure.ts'
import { openOperatorStore } from '../../operator/store.ts'
import type { GatewaySettings } from '../../settings.ts'
import { createCostGetter, createPathErrorHandler, type Storage, type StorageDependencies } from '../storage.ts'
import { openFileAuditLog } from './audit-log.ts'
import { getSlackRecords, openFileLeaseStore } from './lease-store.ts'
import { openFileLedger } from './ledger-store.ts'
import { openFileReports } from './reports.ts'

export async function openFileStorage(
  ports: Ports,
  settings: GatewaySettings,
  dependencies: StorageDependencies,
): Promise<Storage> {
  const { stateDir, ledgerPath } = settings
  const lock = await ensureDirectory(ports.disk, stateDir)
    .then(() => ports.locks.tryAcquire(join(stateDir, 'gateway.lock')))
    .catch(createPathErrorHandler('GATEWAY_STATE_DIR'))
  if (!lock) {
    const hint = 'stop it, or set another GATEWAY_STATE_DIR; gateways share keys only through GATEWAY_DATABASE_URL'
    throw new Failure('refused', 'another gateway is using GATEWAY_STATE_DIR', hint)
  }
  await using stack = new AsyncDisposableStack()
  stack.defer(() => lock.release())
  const leases = await openFileLeaseStore(ports, settings).catch(createPathErrorHandler('GATEWAY_STATE_DIR'))
  stack.defer(() => leases.close())
  const auditLog = await openFileAuditLog(ports, stateDir).catch(createPathErrorHandler('GATEWAY_STATE_DIR'))
  stack.defer(() => auditLog.close())
  const operatorState = await openOperatorStore(ports.clock, auditLog)
  const ledger = await openFileLedger(ports, {
    stateDir,
    ledgerPath,
    slackRecords: getSlackRecords(settings),
    leases,
    getCost: createCostGetter(dependencies.prices),
  }).catch(createPathErrorHandler('GATEWAY_LEDGER_PATH'))
  stack.defer(() => ledger.close())
  const reports = await openFileReports(ports, { ...dependencies, ledgerPath, leases })
  stack.defer(() => reports.close())
  const resources = stack.move()
  return {
    kind: 'disk',
    leases,
    operatorState,
    ledger,
    reports,
    close: () => resources.disposeAsync(),
  }
}
