import type { IncomingMessage } from 'node:http'
import type { Account } from '../../protocol/account.ts'
import type { InFlightRequest } from '../ledger/request-tracker.ts'
import type { RequestDescription } from '../pricing/estimates.ts'
import type { AdmissionRequest } from './admission.ts'
import type { Attempt } from './attempt.ts'

/** The state of a request from which its ledger row is built. */
export interface RequestRecord extends InFlightRequest {
  /** `startedAtMs` in ISO format, which both the start record and the row need. */
  readonly timestamp: string
  readonly admission: AdmissionRequest
  readonly request: IncomingMessage
  readonly description: RequestDescription
  readonly attempts: readonly Attempt[]
  /** The attempt whose response the client receives if the request ends now. */
  readonly attempt: Attempt | null
  /** The account of `attempt` or, before the first attempt, the key's current account. */
  readonly account: Pick<Account, 'id' | 'provider'>
  readonly isCaptureEnabled: boolean
}
