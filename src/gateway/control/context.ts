import type { Ports } from '../../ports.ts'
import type { AccountService } from '../accounts/service.ts'
import type { BudgetService } from '../budgets/service.ts'
import type { RequestTracker } from '../ledger/request-tracker.ts'
import type { Metrics } from '../metrics.ts'
import type { Prices } from '../pricing/price-file.ts'
import type { Reloader } from '../reloader.ts'
import type { GatewaySettings } from '../settings.ts'
import type { Storage } from '../storage/storage.ts'

/** Dependencies of the control routes. */
export interface GatewayContext {
  settings: GatewaySettings
  ports: Ports
  storage: Storage
  prices: Prices
  requestTracker: RequestTracker
  metrics: Metrics
  accounts: AccountService
  budgets: BudgetService
  reloader: Reloader
}
