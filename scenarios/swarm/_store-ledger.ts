import assert from 'node:assert/strict'
import { ScopeSet, toScope } from '../../src/gateway/budgets/scope.ts'
import type { ReservationResult } from '../../src/gateway/ledger/store.ts'
import type { Storage } from '../../src/gateway/storage/storage.ts'
import { sleep } from '../../src/io/time.ts'
import { budgetSchema } from '../../src/protocol/budget.ts'
import type { LedgerRow } from '../../src/protocol/ledger.ts'
import { type Money, toMoney, toUsd } from '../../src/protocol/money.ts'
import { spendQuerySchema } from '../../src/protocol/spend.ts'
import { getCurrentProcess } from '../../world/core/process-scope.ts'
import { WORLD_START_MS } from '../../world/core/scheduler.ts'
import { getSyncedBeforeMs } from '../../world/invariants/sync-window.ts'
import { buildLedgerRow, summarizeRows, summarizeSpend } from '../ledger/_rows.ts'
import type { StorageService } from './_storage-service.ts'
import { buildLease } from './_store-leases.ts'
import type { Swarm } from './_swarm.ts'

const ROW_SHAPE = { startMs: WORLD_START_MS, intervalMs: 10, rowsPerSpawn: 3, concurrentSpawns: 2 }
const START_FIELDS = {
  status: 'interrupted',
  failure_reason: 'gateway-crashed',
  refusal_reason: null,
  completed: false,
  usage_complete: false,
  cost_usd: null,
  cost_unknown: true,
} as const
/** A request without a reservation is never forwarded. */
const REFUSAL_FIELDS = {
  status: 'refused',
  refusal_reason: 'ledger-unavailable',
  cost_usd: 0,
  estimated_cost_usd: null,
  cost_unknown: false,
} as const
const SCOPES = [toScope(budgetSchema.parse({ id: 'all', limit_usd: 1000, period: 'total' }))]
const [COUNTER_ID = ''] = new ScopeSet(SCOPES).getCounterIds(buildLedgerRow(0, ROW_SHAPE))
/** A reservation is this multiple of its request's cost. */
const RESERVATION_FACTOR = 2n
const SPEND_QUERY = spendQuerySchema.parse({ by: 'role', split: 'account' })

interface TrackedRequest {
  row: LedgerRow
  reservedCost: Money
  /** When the store acknowledged the start record and the row. Null if it has not, or a power cut may have lost them. */
  reservedAtMs: number | null
  finishedAtMs: number | null
}

export const countAllSpend = ({ ledger }: Storage): void => ledger.budgets.setScopes(1, SCOPES)

const getCost = (row: LedgerRow): Money => toMoney(row.cost_usd ?? row.estimated_cost_usd ?? 0)
const sumCosts = (costs: readonly Money[]): Money => costs.reduce((sum, cost) => sum + cost, 0n)

const querySpend = (service: StorageService) =>
  service.call(({ reports }) => reports.querySpend(SPEND_QUERY, new AbortController().signal))

/** Reserves and finishes requests, and checks that the rows, the reports and the budget agree with them. */
export class LedgerStoreModel {
  readonly #swarm: Swarm
  readonly #requests: TrackedRequest[] = []
  readonly #maxCost: Money

  constructor(swarm: Swarm) {
    this.#swarm = swarm
    const { gateway, store, choose } = swarm.world
    const affordableRequestCount = choose.oneOf('requests within the budget', [100, 8, 4, 1])
    const affordableRows = Array.from({ length: affordableRequestCount }, (_, index) =>
      buildLedgerRow(index % 8, ROW_SHAPE),
    )
    this.#maxCost = sumCosts(affordableRows.map(getCost)) + 1n
    gateway.host.context.on('power-cut', () => {
      if (store === 'postgres') return
      const syncedBeforeMs = getSyncedBeforeMs(gateway.host.context)
      for (const request of this.#requests)
        for (const field of ['reservedAtMs', 'finishedAtMs'] as const)
          if ((request[field] ?? 0) >= syncedBeforeMs) request[field] = null
    })
  }

  async runRequest(service: StorageService, durationMs: number): Promise<void> {
    // A process that is killed in a synchronous write runs on until its next port call.
    const getAcknowledgementMs = () => (getCurrentProcess()?.isAlive ? this.#swarm.world.elapsedMs() : null)
    const row = buildLedgerRow(this.#requests.length, ROW_SHAPE)
    const reservedCost = getCost(row) * RESERVATION_FACTOR
    const request: TrackedRequest = { row, reservedCost, reservedAtMs: null, finishedAtMs: null }
    this.#requests.push(request)
    const startRow = { ...row, ...START_FIELDS, estimated_cost_usd: toUsd(reservedCost) }
    const limits = [{ counterId: COUNTER_ID, maxCost: this.#maxCost, maxOpenRequests: null, isBlocked: false }]
    const start = { lease: buildLease(0, WORLD_START_MS), row: startRow, isFree: false }
    const reservation = { ...start, reservedCost, limits, waitedMs: 0 }

    await service.call(async ({ ledger }, { clock }) => {
      const finishedRequests = new Set(this.#requests.filter(({ finishedAtMs }) => finishedAtMs !== null))
      const result = await new Promise<ReservationResult>((resolve) => ledger.reserveRequest(reservation, resolve))
      const { kind } = result
      assert(kind !== 'unavailable' || this.#swarm.mayFail, 'a reservation failed while no fault was enabled')
      if (kind === 'blocked') this.#checkReportedSpend(result.spentByCounterId.get(COUNTER_ID), finishedRequests)
      if (kind === 'reserved') request.reservedAtMs = getAcknowledgementMs()
      else request.row = { ...row, ...REFUSAL_FIELDS }
      await sleep(clock, durationMs)
      if (await new Promise((resolve) => ledger.finishRequest(request.row, resolve)))
        request.finishedAtMs = getAcknowledgementMs()
    })
  }

  /** A blocked request gets 402 if `spent` has reached the limit, so `spent` must never be overstated. */
  #checkReportedSpend(spent: Money | undefined, finishedRequests: ReadonlySet<TrackedRequest>): void {
    assert(spent !== undefined, 'a blocked reservation did not name its limit')
    const maxCosts = this.#requests.map((request) =>
      finishedRequests.has(request) && request.finishedAtMs !== null ? getCost(request.row) : request.reservedCost,
    )
    assert(spent <= sumCosts(maxCosts), 'a blocked reservation reported more spend than all requests can have cost')
    if (spent >= this.#maxCost) this.#swarm.world.reached('the budget was exhausted')
  }

  async checkSpend(service: StorageService): Promise<void> {
    const spend = await querySpend(service)
    assert(!spend || spend.total.requests <= this.#requests.length, 'the report has more rows than there were requests')
  }

  async checkFinalState(service: StorageService): Promise<void> {
    const rows = this.#swarm.world.gateway.ledger()
    const rowsById = Map.groupBy(rows, (row) => row.request_id)
    for (const { row, reservedAtMs, finishedAtMs } of this.#requests) {
      const [storedRow, duplicateRow] = rowsById.get(row.request_id) ?? []
      assert(!duplicateRow, 'a request has two rows')
      assert(storedRow || reservedAtMs === null, 'a reserved request has no row')
      if (finishedAtMs !== null || (storedRow && storedRow.status !== 'interrupted')) assert.deepEqual(storedRow, row)
      else if (storedRow) this.#swarm.world.reached('a start record became a row')
    }

    const spend = await querySpend(service)
    assert.deepEqual(spend && summarizeSpend(spend), summarizeRows(rows, SPEND_QUERY))
    const spentById = await service.call(({ ledger }) => ledger.budgets.readSpent([COUNTER_ID]))
    const totalCost = sumCosts(rows.map(getCost))
    assert.equal(spentById?.get(COUNTER_ID) ?? 0n, totalCost, "the budget's total differs from the ledger's")
    const overspend = totalCost - this.#maxCost
    assert(
      overspend < 0n || rows.some((row) => overspend < getCost(row)),
      'spend exceeds the limit by the cost of a whole request',
    )
  }
}
