import { formatCount, formatExactMoney, formatPlural } from '../protocol/format.ts'
import type { Spend, SpendTotals } from '../protocol/spend.ts'
import { formatTable } from './output.ts'

const COUNT_COLUMNS = [
  ['requests', 'requests'],
  ['refused', 'refused'],
  ['unpriced', 'unpriced'],
  ['input_tokens', 'input'],
  ['output_tokens', 'output'],
  ['cache_read_input_tokens', 'cache read'],
  ['cache_creation_input_tokens', 'cache write'],
] as const

/** The `estimated` column appears only if some request has no exact cost. */
export function formatSpendTable({ query, groups, rest, total }: Spend): string[] {
  if (total.requests === 0) return ['No requests.']
  const formatCells = (name: string, totals: SpendTotals) => [
    name,
    ...COUNT_COLUMNS.map(([field]) => formatCount(totals[field])),
    formatExactMoney(totals.total_cost_usd),
    totals.unpriced > 0 ? formatExactMoney(totals.estimated_cost_usd) : '',
  ]
  const rows = [
    [query.by, ...COUNT_COLUMNS.map(([, title]) => title), 'cost', total.unpriced > 0 ? 'estimated' : ''],
    ...groups.map((group) => formatCells(group.key ?? '(none)', group)),
    ...(rest ? [formatCells(`(${formatCount(rest.group_count)} more)`, rest.total)] : []),
    formatCells('total', total),
  ]
  return formatTable(rows, (columnIndex) => columnIndex > 0)
}

export const formatSpendNotes = ({ total, unreadable_rows }: Spend): string[] =>
  [
    total.unpriced > 0 &&
      `The cost includes an estimate of ${formatExactMoney(total.estimated_cost_usd)} for ${formatPlural(total.unpriced, 'request')} with incomplete usage or an unknown rate.`,
    unreadable_rows > 0 && `Unreadable ledger lines, excluded from the totals: ${unreadable_rows}.`,
  ].filter((note) => note !== false)
