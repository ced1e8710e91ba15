import { type Budget, budgetWriteSchema } from '../../src/protocol/budget.ts'
import type { LedgerRow } from '../../src/protocol/ledger.ts'
import { isGatewayHost } from '../actors/gateway.ts'
import type { SimulationContext } from '../core/context.ts'
import { WORLD_START_MS } from '../core/scheduler.ts'
import { type Exchange, parseJsonFields } from '../network/exchange.ts'
import type { IssuedKeys } from './keys.ts'
import { isDataPlane, isMint } from './wire.ts'

const BUDGET_URL_PATTERN = /^\/control\/v3\/budgets\/([^?]+)/
const REQUEST_ID_PATTERN = /request_id\\*":\\*"([0-9A-Z]{26})/g
/** Longer than the time from a request's lease lookup to its first reservation attempt. */
const MAX_LOOKUP_AGE_MS = 5000

/** A `PUT` or `DELETE` of a budget. Steps number the observed events, and are infinite if the event never happened. */
export interface BudgetWrite {
  id: string
  /** Null for a `DELETE`. */
  budget: Budget | null
  sentStep: number
  acknowledgedStep: number
  acknowledgedAtMs: number
  /** The keys that had an open request when the write was acknowledged. */
  busyKeyIds: ReadonlySet<string>
}

export interface RequestTrace {
  /** When the request's id first reached a store. */
  firstStep: number
  firstAtMs: number
  /** When its final row first reached a store. */
  rowStep: number
  /** True if a replica recorded the request as that of a dead one. */
  wasPresumedDead: boolean
}

/** Records the budget writes, the key limits, and the order in which requests reach the store, from the wire. */
export class BudgetHistory {
  writes: BudgetWrite[] = []
  readonly maxCostUsdByKeyId = new Map<string, number>()
  hasClockJumped = false
  readonly #requests = new Map<string, RequestTrace>()
  #step = 0

  constructor(context: SimulationContext, keys: IssuedKeys) {
    const openKeyIds = new Map<Exchange, string>()
    const pendingWrites = new Map<Exchange, BudgetWrite>()
    context.on('clock-jump', () => {
      this.hasClockJumped = true
    })
    context.on('request', (exchange) => {
      const keyId = isDataPlane(exchange) && keys.findPresentedKey(exchange)?.keyId
      if (keyId) openKeyIds.set(exchange, keyId)
    })
    context.on('request-end', (exchange) => {
      const write = this.#parseWrite(exchange)
      if (write) this.writes.push(write)
      if (write) pendingWrites.set(exchange, write)
    })
    context.on('response', (exchange) => {
      openKeyIds.delete(exchange)
      if (isMint(exchange)) this.#recordMint(exchange)
      const write = pendingWrites.get(exchange)
      // After a 5xx, the write may or may not have taken effect.
      if (!write || Number(exchange.status) >= 500) return
      if (exchange.status !== 200) this.writes = this.writes.filter((other) => other !== write)
      write.acknowledgedStep = ++this.#step
      write.acknowledgedAtMs = context.scheduler.elapsedMs
      write.busyKeyIds = new Set(openKeyIds.values())
    })
    context.on('written', (text, location) => {
      if (!location.startsWith('the log') && text.includes('request_id'))
        this.#recordStoreWrite(text, location, context.scheduler.elapsedMs)
    })
  }

  /** A row that was never observed is from a fixture, and precedes everything. */
  getTrace({ request_id }: LedgerRow): RequestTrace {
    return this.#requests.get(request_id) ?? { firstStep: 0, firstAtMs: 0, rowStep: 0, wasPresumedDead: false }
  }

  /** Returns the first step at which a row was written that `rows` lacks, because a power cut or an outage lost it. */
  getFirstLostRowStep(rows: readonly LedgerRow[]): number {
    const keptIds = new Set(rows.filter((row) => row.failure_reason !== 'gateway-crashed').map((row) => row.request_id))
    return Math.min(
      ...this.#requests.entries().map(([requestId, { rowStep }]) => (keptIds.has(requestId) ? Infinity : rowStep)),
    )
  }

  /** Returns the step until which `write` was certainly in force, counted from its acknowledgement. */
  getCertainEndStep(write: BudgetWrite): number {
    const concurrentWrites = this.writes.filter(
      (other) => other !== write && other.id === write.id && other.acknowledgedStep > write.sentStep,
    )
    return Math.min(...concurrentWrites.map(({ sentStep }) => sentStep))
  }

  /** Whether the request of `row` certainly arrived after `write` was acknowledged. */
  isAfter(row: LedgerRow, { acknowledgedStep, acknowledgedAtMs, busyKeyIds }: BudgetWrite): boolean {
    const { firstStep, firstAtMs } = this.getTrace(row)
    return (
      firstStep > acknowledgedStep && (!busyKeyIds.has(row.key_id) || firstAtMs > acknowledgedAtMs + MAX_LOOKUP_AGE_MS)
    )
  }

  /** Returns the budgets that may have been in force when the request of `row` was decided. */
  listPossibleBudgets(row: LedgerRow): Budget[] {
    // A refusal's row may reach the store long after the decision, so only its timestamp shows when it arrived.
    const arrivalMs = this.hasClockJumped ? 0 : Date.parse(row.timestamp) - WORLD_START_MS
    const isReplaced = ({ id, acknowledgedStep }: BudgetWrite) =>
      this.writes.some(
        (other) => other.id === id && other.sentStep > acknowledgedStep && other.acknowledgedAtMs < arrivalMs,
      )
    const possibleWrites = this.writes.filter(
      (write) => write.sentStep < this.getTrace(row).rowStep && !isReplaced(write),
    )
    return possibleWrites.flatMap(({ budget }) => budget ?? [])
  }

  #parseWrite({ to, method, url, request }: Exchange): BudgetWrite | null {
    const id = isGatewayHost(to) && BUDGET_URL_PATTERN.exec(url)?.[1]
    const fields = id && method === 'PUT' ? budgetWriteSchema.safeParse(parseJsonFields(request)).data : undefined
    if (!id || (!fields && method !== 'DELETE')) return null
    const budget = fields ? { ...fields, id } : null
    return {
      id,
      budget,
      sentStep: ++this.#step,
      acknowledgedStep: Infinity,
      acknowledgedAtMs: Infinity,
      busyKeyIds: new Set(),
    }
  }

  #recordMint({ request, response }: Exchange): void {
    const [{ max_cost_usd }, { key_id }] = [parseJsonFields(request), parseJsonFields(response)]
    if (typeof max_cost_usd === 'number' && typeof key_id === 'string') this.maxCostUsdByKeyId.set(key_id, max_cost_usd)
  }

  #recordStoreWrite(text: string, location: string, atMs: number): void {
    const isFinish = text.includes('hfroute_finish_requests')
    const isRow = location === 'the database' ? isFinish : !/request-journal|spool/.test(location)
    const isRecovery = text.includes('gateway-crashed')
    const step = ++this.#step
    for (const [, requestId = ''] of text.matchAll(REQUEST_ID_PATTERN)) {
      const trace = this.#requests.getOrInsert(requestId, {
        firstStep: step,
        firstAtMs: atMs,
        rowStep: Infinity,
        wasPresumedDead: false,
      })
      if (isFinish && isRecovery) trace.wasPresumedDead = true
      else if (isRow && !isRecovery) trace.rowStep = step
    }
  }
}
