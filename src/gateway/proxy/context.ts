import type { IncomingMessage } from 'node:http'
import type { Dispatcher } from 'undici'
import type { Clock, Entropy, Log } from '../../ports.ts'
import type { LedgerRow } from '../../protocol/ledger.ts'
import type { AccountRouter } from '../accounts/types.ts'
import type { LeaseFinder } from '../keys/store.ts'
import type { BodyStore } from '../ledger/capture.ts'
import type { RequestTracker } from '../ledger/request-tracker.ts'
import type { Ledger } from '../ledger/store.ts'
import type { Prices } from '../pricing/price-file.ts'
import type { AdmissionSettings } from './admission.ts'
import type { BodyValidator } from './body-validator.ts'
import type { BufferQuota } from './buffered-body.ts'
import type { UploadSettings } from './upload.ts'

export type ProxyLedger = Pick<
  Ledger,
  'isWritable' | 'hasLimits' | 'beginRequest' | 'moveReservation' | 'finishRequest'
>

/** Dependencies shared by all proxied requests. */
export interface ProxyContext extends AdmissionSettings, UploadSettings {
  accounts: AccountRouter
  dispatcher: Dispatcher
  clock: Clock
  entropy: Entropy
  log: Log
  leases: LeaseFinder
  ledger: ProxyLedger
  requestTracker: RequestTracker
  bodyStore: BodyStore
  bodyValidator: BodyValidator
  bufferQuota: BufferQuota
  prices: Prices
  /** True once the drain timeout has expired. No request may be sent upstream after that. */
  isAborting: boolean
  onRow(row: LedgerRow, request: IncomingMessage): void
}
