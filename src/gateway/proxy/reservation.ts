import type { Cancel } from '../../ports.ts'
import { type FailoverCause, servesModel } from '../../protocol/account.ts'
import { type AccountRefusal, type ConfiguredAccount, shouldFailOver } from '../accounts/types.ts'
import { getLeaseAccountIds, type Lease } from '../keys/store.ts'
import type { Admission } from '../ledger/store.ts'
import type { ProxyContext } from './context.ts'
import type { RefusalCode } from './errors.ts'
import type { Exchange } from './exchange.ts'
import { buildRequestStart } from './ledger-row.ts'

/** The total of all waits for budgets and slots. It is below the 300 s after which agents resend a request that has no response headers. */
const MAX_WAIT_MS = 240_000

export interface ReservationOwner {
  readonly canFailOver: boolean
  /** False if the body is streamed, so that its cost has no bound. */
  readonly isBodyKnown: boolean
  /** Must send the request synchronously: `account` was checked in this tick. */
  onReserved(account: ConfiguredAccount, releaseSlot: Cancel): void
  onRefused(code: RefusalCode, message?: string): void
}

/**
 * The `reserving` state of one request: selects an account, reserves the request's cost and acquires a concurrency slot.
 * The slot comes last, so that requests that are waiting for one budget cannot occupy a shared account.
 */
export class Reservation {
  readonly #context: ProxyContext
  readonly #exchange: Exchange
  readonly #owner: ReservationOwner
  readonly #waitDeadlineMs: number
  readonly #triedAccountIds: string[] = []
  #hasStartRecord = false
  /** The first account that was left because it had no free slot. The request waits for it if no other can serve. */
  #saturatedAccount: ConfiguredAccount | null = null
  /** The message of the last budget that refused an account. */
  #exhaustedMessage: string | null = null

  constructor(context: ProxyContext, exchange: Exchange, owner: ReservationOwner) {
    this.#context = context
    this.#exchange = exchange
    this.#owner = owner
    this.#waitDeadlineMs = context.clock.monotonicMs() + MAX_WAIT_MS
  }

  /** Ends with one call to `owner`, unless the request is settled first. Call it again for each further attempt. */
  reserveNextAccount(): void {
    this.#exchange.state = 'reserving'
    // The key may have expired or been revoked during the upload, or during the previous attempt.
    if (this.#owner.isBodyKnown) this.#recheckKey(() => this.#selectAccount())
    else this.#selectAccount()
  }

  #recheckKey(onActive: () => void): void {
    const handleLookup = (lease: Lease | null) => {
      if (this.#exchange.isSettled) return
      if (!lease) this.#owner.onRefused('invalid-key')
      else if (this.#context.isAborting) this.#owner.onRefused('gateway-stopping')
      else if (!this.#context.ledger.isWritable()) this.#owner.onRefused('ledger-unavailable')
      else onActive()
    }
    const lookup = this.#context.leases.findLease(this.#exchange.lease.keyId)
    if (lookup instanceof Promise) lookup.then(handleLookup, () => this.#owner.onRefused('storage-unavailable'))
    else handleLookup(lookup)
  }

  #selectAccount(): void {
    const account = this.#findNextAccount()
    const saturatedAccount = this.#saturatedAccount
    if (typeof account !== 'string') this.#reserveCost(account)
    else if (saturatedAccount) {
      this.#saturatedAccount = null
      this.#reserveCost(saturatedAccount)
    } else if (this.#exhaustedMessage === null) this.#owner.onRefused(account)
    else this.#owner.onRefused('budget-exhausted', this.#exhaustedMessage)
  }

  /** Returns an untried account that serves every model in the body, and marks it as tried. */
  #findNextAccount(): ConfiguredAccount | AccountRefusal {
    const { accounts } = this.#context
    const { lease, description } = this.#exchange
    const { canFailOver } = this.#owner
    const account = canFailOver
      ? accounts.selectNextAccount(lease, description.model, this.#triedAccountIds)
      : accounts.recheckAccount(lease, description.model, accounts.getCurrentAccount(lease).id)
    if (typeof account === 'string') return account
    this.#triedAccountIds.push(account.id)
    const isChecked = lease.binding !== null || accounts.requiresModelCheck(lease)
    if (!isChecked || description.additionalModels.every((model) => servesModel(account, model))) return account
    const nextAccount = canFailOver ? this.#findNextAccount() : undefined
    return typeof nextAccount === 'object' ? nextAccount : 'model-not-allowed'
  }

  /** Whether the request may leave its account for `cause`. After a failed attempt, it is already moving. */
  #canMove(cause: FailoverCause): boolean {
    const { attempts, lease } = this.#exchange
    return this.#owner.canFailOver && (attempts.length > 0 || shouldFailOver(lease, cause))
  }

  /** A request that has failed over to `account`, for any cause, must not get 402 while another account has money. */
  #canLeaveExhaustedAccount(account: ConfiguredAccount): boolean {
    const hasFailedOver = this.#triedAccountIds.length > 1 || account.id !== getLeaseAccountIds(this.#exchange.lease)[0]
    return this.#canMove('credit_exhausted') || (this.#owner.canFailOver && hasFailedOver)
  }

  #reserveCost(account: ConfiguredAccount): void {
    const { ledger, prices } = this.#context
    const start = buildRequestStart(this.#exchange, prices.table, account, this.#owner.isBodyKnown)
    const onAdmission = (admission: Admission) => this.#handleAdmission(account, admission)
    if (this.#hasStartRecord) ledger.moveReservation(start, this.#waitDeadlineMs, onAdmission)
    else ledger.beginRequest(start, this.#waitDeadlineMs, onAdmission)
  }

  #handleAdmission(account: ConfiguredAccount, admission: Admission): void {
    if (this.#exchange.isSettled) return
    if (admission.kind === 'admitted') {
      this.#hasStartRecord = true
      if (admission.hasWaited) this.#recheckKey(() => this.#acquireSlot(account))
      else this.#acquireSlot(account)
    } else if (admission.kind !== 'exhausted') {
      this.#owner.onRefused(admission.kind === 'timed-out' ? 'budget-wait-timeout' : 'ledger-unavailable')
    } else if (admission.isAccountSpecific && this.#canLeaveExhaustedAccount(account)) {
      this.#exhaustedMessage = admission.message
      this.#selectAccount()
    } else this.#owner.onRefused('budget-exhausted', admission.message)
  }

  #acquireSlot(account: ConfiguredAccount): void {
    const releaseSlot = this.#context.accounts.tryAcquireSlot(account)
    const nextAccount = !releaseSlot && this.#canMove('rate_limited') ? this.#findNextAccount() : undefined
    if (releaseSlot) this.#recheckAccount(account.id, releaseSlot)
    else if (typeof nextAccount !== 'object') this.#waitForSlot(account)
    else {
      this.#saturatedAccount ??= account
      this.#reserveCost(nextAccount)
    }
  }

  #waitForSlot(account: ConfiguredAccount): void {
    const { accounts, clock } = this.#context
    const exchange = this.#exchange
    const timeoutMs = Math.max(this.#waitDeadlineMs - clock.monotonicMs(), 0)
    const cancelTimeout = clock.setTimeout(timeoutMs, () => this.#owner.onRefused('budget-wait-timeout'))
    const leaveQueue = accounts.waitForSlot(account, (releaseSlot) => {
      cancelTimeout()
      exchange.cancelWait = releaseSlot
      this.#recheckKey(() => this.#recheckAccount(account.id, releaseSlot))
    })
    exchange.cancelWait = () => {
      cancelTimeout()
      leaveQueue()
    }
  }

  /** An operator or a reload may have changed the account while the request was waiting. */
  #recheckAccount(accountId: string, releaseSlot: Cancel): void {
    const { lease, description } = this.#exchange
    this.#exchange.cancelWait = null
    const account = this.#context.accounts.recheckAccount(lease, description.model, accountId)
    if (typeof account !== 'string') this.#owner.onReserved(account, releaseSlot)
    else {
      releaseSlot()
      if (this.#canMove('unavailable')) this.#selectAccount()
      else this.#owner.onRefused(account)
    }
  }
}
