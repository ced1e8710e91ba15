import type { BudgetUsage, BudgetView } from '../../protocol/budget.ts'
import { describeBudgetLimits, describeBudgetMatch } from '../../protocol/budget-format.ts'
import { formatOptionalMoney } from '../../protocol/format.ts'
import { openControlPlane } from '../control-plane.ts'
import { formatTable, printJson, printToStdout } from '../output.ts'
import { readBudgets } from './client.ts'

const DEFAULT_KEY_COUNT = 10
const BAR_WIDTH = 10
const HEADER = ['budget', 'key', 'limit', 'spent', 'reserved', 'remaining', 'used', 'resets']

/** Spend is solid and reservations are shaded. The bar is solid throughout only if the limit is spent. */
function formatBar(limitUsd: number, { spent_usd, reserved_usd }: BudgetUsage): string {
  if (limitUsd === 0) return 'paused'
  const toCellCount = (usd: number) => Math.min(BAR_WIDTH, Math.floor((usd / limitUsd) * BAR_WIDTH))
  const bar = '█'.repeat(toCellCount(spent_usd)).padEnd(toCellCount(spent_usd + reserved_usd), '▒')
  return `${bar.padEnd(BAR_WIDTH, '·')} ${`${Math.floor((spent_usd * 100) / limitUsd + 1e-9)}%`.padStart(4)}`
}

function formatResetTime(periodEnd: string | null, timeZone: string): string {
  if (periodEnd === null) return 'never'
  const localTime = Temporal.Instant.from(periodEnd).toZonedDateTimeISO(timeZone).toPlainDateTime()
  return `${localTime.toString({ smallestUnit: 'minute' }).replace('T', ' ')} ${timeZone}`
}

export function formatUsageTable(budgets: readonly BudgetView[]): string[] {
  const rows = budgets.flatMap(({ id, limit_usd, time_zone, usage }) => {
    if (usage.length === 0) return [[id, '(no requests)', formatOptionalMoney(limit_usd)]]
    return usage.map((entry) => [
      id,
      entry.key ?? '(shared)',
      ...[limit_usd, entry.spent_usd, entry.reserved_usd, entry.remaining_usd].map(formatOptionalMoney),
      limit_usd === null ? '-' : formatBar(limit_usd, entry),
      limit_usd ? formatResetTime(entry.period_end, time_zone) : '-',
    ])
  })
  const notes = budgets.flatMap(({ id, usage, usage_truncated, backfilling }) => [
    ...(usage_truncated
      ? [`${id} has more than ${usage.length} keys; \`hfroute budget list --keys N\` shows more.`]
      : []),
    ...(backfilling ? [`${id} is still counting earlier spend; its requests wait until that ends.`] : []),
  ])
  return [...formatTable([HEADER, ...rows], (columnIndex) => columnIndex >= 2 && columnIndex <= 5), ...notes]
}

export async function listBudgets(flags: { dataRoot?: string; json?: boolean; keys?: number }): Promise<void> {
  const view = await readBudgets(
    await openControlPlane(flags),
    flags.keys ?? (flags.json ? undefined : DEFAULT_KEY_COUNT),
  )
  if (flags.json) return printJson(view)
  if (view.budgets.length === 0)
    return printToStdout(
      'No budgets, so only --max-cost limits spend. Set one with `hfroute budget set monthly --limit 500`.',
    )
  const descriptions = view.budgets.map(
    (budget) => `${budget.id}: ${describeBudgetLimits(budget)}, for ${describeBudgetMatch(budget)}.`,
  )
  printToStdout(formatUsageTable(view.budgets), '', descriptions)
}
