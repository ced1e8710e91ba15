import { Failure, getErrorCode } from '../../protocol/failure.ts'
import type { LeaseStore } from '../keys/store.ts'
import type { RequestTracker } from '../ledger/request-tracker.ts'
import type { CostGetter, LedgerStore } from '../ledger/store.ts'
import type { OperatorStore } from '../operator/types.ts'
import type { Prices } from '../pricing/price-file.ts'
import { getRowCost } from '../pricing/row-cost.ts'
import type { Reports } from '../reports/store.ts'

export interface StorageDependencies {
  requestTracker: RequestTracker
  prices: Pick<Prices, 'table'>
}

/** The storage backend: local files for a single gateway, or PostgreSQL for a fleet. */
export interface Storage {
  kind: 'disk' | 'postgres'
  leases: LeaseStore
  operatorState: OperatorStore
  ledger: LedgerStore
  reports: Reports
  close(): Promise<void>
}

export const createCostGetter =
  (prices: Pick<Prices, 'table'>): CostGetter =>
  (row) => {
    const { cost, estimatedCost } = getRowCost(row, prices.table)
    return cost ?? estimatedCost
  }

/** Returns a handler that rethrows a system error as a `Failure` naming `variableName`. */
export const createPathErrorHandler =
  (variableName: string) =>
  (error: unknown): never => {
    if (!(error instanceof Error && 'syscall' in error)) throw error
    const hint = 'check the path, its permissions and free space'
    throw new Failure('usage', `cannot use ${variableName} (${getErrorCode(error)})`, hint)
  }
