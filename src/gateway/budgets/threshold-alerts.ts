import { formatIsoTime } from '../../io/time.ts'
import type { Cancel, Ports } from '../../ports.ts'
import type { Budget } from '../../protocol/budget.ts'
import { computeSha256Hex } from '../../protocol/canonical.ts'
import { formatMoney } from '../../protocol/format.ts'
import { type Money, toMoney, toUsd } from '../../protocol/money.ts'
import type { Alert, AlertSender } from '../alerts/webhook.ts'
import type { BudgetStore } from '../ledger/store.ts'
import { UNBOUNDED_PERIOD } from './period.ts'
import { type BudgetRules, describeBudget, describeReset, type LimitedScope } from './rules.ts'
import { getCounterPrefix, getScopeId, parseCounterId } from './scope.ts'

/** A scan raises the alerts that a crash, a dead replica or a full queue left undelivered. */
const SCAN_INTERVAL_MS = 60_000
const MAX_SCANNED_COUNTERS = 100_000
const MAX_REMEMBERED_ALERTS = 200_000

interface Threshold {
  budget: Budget
  percent: number
  amount: Money
}

export interface ThresholdAlerts {
  checkCounter(counterId: string, spent: Money): void
  /** Checks every counter of the current periods, now and periodically. */
  scanCounters(): void
  close(): void
}

const thresholdCache = new WeakMap<LimitedScope, Threshold[]>()

/** In ascending order. A paused budget has none. */
const listThresholds = (scope: LimitedScope): Threshold[] =>
  thresholdCache.getOrInsertComputed(scope, () =>
    scope.budgets
      .flatMap((budget) => {
        const limit = toMoney(budget.limit_usd ?? 0)
        // Round up, so that an alert is never early.
        return limit === 0n
          ? []
          : budget.alert_percents.map((percent) => ({
              budget,
              percent,
              amount: (limit * BigInt(percent) + 99n) / 100n,
            }))
      })
      .sort((left, right) => Number(left.amount - right.amount)),
  )

function buildAlert(
  rules: BudgetRules,
  scope: LimitedScope,
  { budget, percent }: Threshold,
  counterId: string,
  spent: Money,
) {
  const { key, periodStart } = parseCounterId(counterId)
  const period = rules.getPeriod(scope, periodStart)
  const usage = `${formatMoney(toUsd(spent))} of ${formatMoney(Number(budget.limit_usd))}`
  const effect = budget.action === 'refuse' && percent >= 100 ? ' Requests are refused.' : ''
  return {
    event: 'budget.threshold',
    id: computeSha256Hex(JSON.stringify([budget.id, percent, counterId])).slice(0, 32),
    text: `${describeBudget(budget, key)} has reached ${percent}% of its limit: ${usage}.${effect} ${describeReset(period)}`,
    budget_id: budget.id,
    key: scope.per && key,
    percent,
    spent_usd: toUsd(spent),
    limit_usd: budget.limit_usd,
    period_start: period === UNBOUNDED_PERIOD ? null : period.start,
    period_end: period === UNBOUNDED_PERIOD ? null : period.end,
  } satisfies Alert
}

/** Raises `budget.threshold` once for each budget, percent, key and period. Without a webhook, it is only logged. */
export function createThresholdAlerts(
  { clock, log }: Pick<Ports, 'clock' | 'log'>,
  { store, sender, getRules }: { store: BudgetStore; sender: AlertSender; getRules(): BudgetRules },
): ThresholdAlerts {
  /** The alerts that are queued or delivered, and the subset whose claim failed, which the next scan raises again. */
  const raisedAlerts = new Set<string>()
  const unclaimedAlerts: string[] = []
  let cancelScan: Cancel = () => {}
  let isClosed = false

  function raiseAlert(scope: LimitedScope, threshold: Threshold, counterId: string, spent: Money): void {
    const name = `${threshold.budget.id} ${threshold.percent}`
    const cacheKey = `${name} ${counterId}`
    if (raisedAlerts.has(cacheKey)) return
    const alert = buildAlert(getRules(), scope, threshold, counterId, spent)
    const logAlert = () =>
      log.warn(
        { budget_id: alert.budget_id, key: alert.key, percent: alert.percent },
        'a budget reached an alert threshold',
      )
    const guard = {
      async claim() {
        const claim = await store.claimAlert(counterId, name)
        if (claim === 'unavailable') unclaimedAlerts.push(cacheKey)
        return claim === 'claimed'
      },
      complete: () => store.markAlertDelivered(counterId, name).then(logAlert),
    }
    if (raisedAlerts.size >= MAX_REMEMBERED_ALERTS) raisedAlerts.clear()
    if (!sender.isEnabled) logAlert()
    if (!sender.isEnabled || sender.sendAlert(alert, guard)) raisedAlerts.add(cacheKey)
  }

  function checkCounter(counterId: string, spent: Money): void {
    const scope = getRules().byId.get(getScopeId(counterId))
    if (!scope) return
    for (const threshold of listThresholds(scope)) {
      if (spent < threshold.amount) return
      raiseAlert(scope, threshold, counterId, spent)
    }
  }

  async function checkAllCounters(): Promise<void> {
    await store.waitForBackfill()
    const rules = getRules()
    const queries = [...rules.byId.values()].flatMap((scope) => {
      const prefix = getCounterPrefix(scope.id, rules.getPeriod(scope, formatIsoTime(clock.nowMs())))
      return listThresholds(scope)
        .slice(0, 1)
        .map(({ amount }) => ({ prefix, minSpent: amount }))
    })
    if (isClosed || queries.length === 0) return
    const counters = (await store.listCounters(queries, MAX_SCANNED_COUNTERS)).flat()
    for (const cacheKey of unclaimedAlerts.splice(0)) raisedAlerts.delete(cacheKey)
    for (const { counterId, spent } of counters) checkCounter(counterId, spent)
  }

  function scanCounters(): void {
    cancelScan()
    if (isClosed || !sender.isEnabled || getRules().byId.size === 0) return
    cancelScan = clock.setTimeout(SCAN_INTERVAL_MS, scanCounters)
    // The store logs its own failures, and the next scan retries.
    checkAllCounters().catch(() => {})
  }

  return {
    checkCounter,
    scanCounters,
    close() {
      isClosed = true
      cancelScan()
    },
  }
}
