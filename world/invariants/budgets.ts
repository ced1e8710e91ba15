import type { Budget } from '../../src/protocol/budget.ts'
import type { LedgerRow } from '../../src/protocol/ledger.ts'
import { BudgetHistory, type BudgetWrite } from './budget-history.ts'
import { getBudgetKey, getPeriodLabel, getRowUnits, sumUnits, toUnits } from './budget-model.ts'
import type { InvariantContext } from './invariant.ts'
import type { IssuedKeys } from './keys.ts'

const formatUnits = (units: number): string => `$${units / 1e10}`
const isCrashEstimate = (row: LedgerRow): boolean => row.failure_reason === 'gateway-crashed'

/** Groups the `rows` that `budget` matches by period and `per` key. */
function groupRows(budget: Budget, rows: readonly LedgerRow[]): Map<string, LedgerRow[]> {
  const matchingRows = rows.filter((row) => getBudgetKey(budget, row) !== null)
  return Map.groupBy(
    matchingRows,
    (row) => `${getPeriodLabel(budget, Date.parse(row.timestamp))} ${getBudgetKey(budget, row)}`,
  )
}

/** Returns the function that checks the budget invariants, once every request has ended. */
export function watchBudgets({ context, world, reportViolation }: InvariantContext, keys: IssuedKeys) {
  const { gateway, database, budgets, store } = world
  const history = new BudgetHistory(context, keys)
  /** The guarantees leave out a stream that a replica finished after the fleet had presumed it dead. */
  const isLateRow = (row: LedgerRow) => history.getTrace(row).wasPresumedDead && !isCrashEstimate(row)
  const getRowStep = (row: LedgerRow) => (isCrashEstimate(row) ? Infinity : history.getTrace(row).rowStep)

  /** The last of `admittedRows` to be admitted saw all the others as spent or reserved, and their sum below the limit. */
  function checkOverspend(name: string, limitUsd: number, earlierRows: LedgerRow[], admittedRows: LedgerRow[]): void {
    const largestCost = Math.max(0, ...admittedRows.map(getRowUnits))
    const total = sumUnits([...earlierRows, ...admittedRows])
    if (largestCost === 0 || total - largestCost < toUnits(limitUsd)) return
    const amounts = `${formatUnits(total)} against a limit of $${limitUsd}, and no request cost over ${formatUnits(largestCost)}`
    reportViolation('overspend-below-one-request', `${name} spent ${amounts}`)
  }

  function checkBudgetOverspend(write: BudgetWrite, rows: readonly LedgerRow[]): void {
    const { budget } = write
    if (budget?.action !== 'refuse' || budget.limit_usd === null) return
    const endStep = history.getCertainEndStep(write)
    for (const [label, group] of groupRows(
      budget,
      rows.filter((row) => !isLateRow(row)),
    )) {
      const earlierRows = group.filter((row) => getRowStep(row) < write.sentStep)
      const admittedRows = group.filter((row) => history.isAfter(row, write) && getRowStep(row) <= endStep)
      checkOverspend(`budget ${budget.id} (${label.trim()})`, budget.limit_usd, earlierRows, admittedRows)
    }
  }

  function checkRefusal(refusal: LedgerRow, rows: readonly LedgerRow[]): void {
    const { rowStep } = history.getTrace(refusal)
    // A row may reach the store more than once, so count every request that had begun.
    const earlierRows = rows.filter(
      (row) => history.getTrace(row)[isCrashEstimate(row) || store === 'postgres' ? 'firstStep' : 'rowStep'] <= rowStep,
    )
    const keyRows = earlierRows.filter((row) => row.key_id === refusal.key_id)
    if (sumUnits(keyRows) >= toUnits(history.maxCostUsdByKeyId.get(refusal.key_id) ?? Infinity)) return
    const arrivalMs = Date.parse(refusal.timestamp)
    // The refusal names only one of its lease's accounts.
    const accountIds = new Set([refusal.account_id, ...world.accounts.versions.flat().map(({ id }) => id)])
    const isExhausted = (budget: Budget) =>
      [...accountIds].some((account_id) => {
        const key = getBudgetKey(budget, { ...refusal, account_id })
        const timesMs = history.hasClockJumped
          ? earlierRows.map((row) => Date.parse(row.timestamp))
          : [arrivalMs, arrivalMs + refusal.latency_ms]
        const groups = groupRows(budget, earlierRows)
        const totals = timesMs.map((timeMs) => sumUnits(groups.get(`${getPeriodLabel(budget, timeMs)} ${key}`) ?? []))
        return (
          key !== null && budget.action === 'refuse' && Math.max(0, ...totals) >= toUnits(budget.limit_usd ?? Infinity)
        )
      })
    if (earlierRows.some(isLateRow) || history.listPossibleBudgets(refusal).some(isExhausted)) return
    reportViolation(
      'no-refusal-while-money-remains',
      `request ${refusal.request_id} of ${refusal.key_id} got 402, but no limit was spent`,
    )
  }

  async function checkUsage(rows: readonly LedgerRow[] | null): Promise<void> {
    for (const view of await budgets.list()) {
      for (const { key, reserved_usd } of view.usage)
        if (reserved_usd !== 0)
          reportViolation(
            'no-reservation-outlives-request',
            `budget ${view.id} (${key}) still reserves $${reserved_usd}`,
          )
      if (!rows) continue
      const periodLabel = getPeriodLabel(view, gateway.host.nowMs())
      const currentRows = rows.filter(
        (row) => getBudgetKey(view, row) !== null && getPeriodLabel(view, Date.parse(row.timestamp)) === periodLabel,
      )
      const rowsByKey = Map.groupBy(currentRows, (row) => getBudgetKey(view, row))
      const spentByKey = new Map(view.usage.map(({ key, spent_usd }) => [key ?? '', toUnits(spent_usd)]))
      for (const key of new Set([...rowsByKey.keys(), ...spentByKey.keys()])) {
        const [spent, expected] = [spentByKey.get(key ?? '') ?? 0, sumUnits(rowsByKey.get(key) ?? [])]
        if (spent === expected) continue
        reportViolation(
          'spent-equals-ledger',
          `budget ${view.id} (${key}) shows ${formatUnits(spent)}, and the ledger ${formatUnits(expected)}`,
        )
      }
    }
  }

  return async () => {
    if (store === 'postgres') {
      const [{ count }] = database.query(`select (select count(*) from hfroute_open_requests)
        + (select count(*) from hfroute_budget_counters where reserved <> 0 or open_count <> 0) as count`)
      if (Number(count) > 0)
        reportViolation('no-reservation-outlives-request', 'the database still has a start record or a reservation')
    }
    if (history.writes.length === 0 && history.maxCostUsdByKeyId.size === 0) return
    const isLedgerEdited = database.hasManualEdits || gateway.host.files.hasManualEdits(gateway.settings.ledgerPath)
    const rows = isLedgerEdited ? null : gateway.ledger()
    await checkUsage(rows)
    if (!rows) return
    for (const write of history.writes) checkBudgetOverspend(write, rows)
    for (const [keyId, maxCostUsd] of history.maxCostUsdByKeyId)
      checkOverspend(
        `key ${keyId}`,
        maxCostUsd,
        [],
        rows.filter((row) => row.key_id === keyId && !isLateRow(row)),
      )
    // A refusal cannot be checked if the cost that it was based on is no longer in the ledger.
    const lostRowStep = store === 'file' ? history.getFirstLostRowStep(rows) : Infinity
    for (const row of rows)
      if (row.refusal_reason === 'budget-exhausted' && history.getTrace(row).rowStep < lostRowStep)
        checkRefusal(row, rows)
  }
}
