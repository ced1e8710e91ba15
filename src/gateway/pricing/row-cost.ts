import type { LedgerRow, TokenCounts, UsageItem } from '../../protocol/ledger.ts'
import { type Money, toMoney } from '../../protocol/money.ts'
import { type Cost, calculateCost, resolveRate } from '../../protocol/prices.ts'
import { US_INFERENCE_MULTIPLIER } from './package-rates.ts'
import type { PriceTable } from './price-table.ts'

/** Returns the sum of the costs of `items`, each at the rates of its own model, mode and region. */
export function priceUsageItems(
  table: PriceTable,
  provider: string,
  items: readonly UsageItem[],
  timeMs: number,
): Cost {
  const total = { usd: 0, isExact: true }
  for (const item of items) {
    const price = table.getPrice(provider, item.model, item.mode ?? null, timeMs)
    const { usd, isExact } = calculateCost(price, item)
    const searchUsd = (item.web_search_requests * resolveRate(price.web_searches_kcount.rate, 0)) / 1e3
    total.usd += item.inference_geo === 'us' ? (usd - searchUsd) * US_INFERENCE_MULTIPLIER + searchUsd : usd
    total.isExact &&= isExact
  }
  return total
}

type RequiredField = 'status' | 'timestamp' | 'cost_usd' | 'model_requested' | 'model_served'
type OptionalCount = 'cache_creation_1h_input_tokens' | 'web_search_requests'

/** The fields that determine a stored row's cost. Rows from earlier versions lack the optional ones. */
export type PricedRow = Pick<LedgerRow, RequiredField> & Omit<TokenCounts, OptionalCount> & Partial<LedgerRow>

/** Exactly one of `cost` and `estimatedCost` is null. */
export type RowCost = { cost: Money; estimatedCost: null } | { cost: null; estimatedCost: Money }

/**
 * Returns the cost of a stored `row` under the current rules. A row with a `cost_usd` keeps it. Any other row costs 0
 * if the provider did not bill it, is priced from `table` if it lacked only a rate, and is otherwise an estimate.
 */
export function getRowCost(row: PricedRow, table: PriceTable): RowCost {
  if (row.cost_usd !== null) return { cost: toMoney(row.cost_usd), estimatedCost: null }
  const storedEstimate = row.estimated_cost_usd ?? null
  if (storedEstimate === null && isUnbilled(row)) return { cost: 0n, estimatedCost: null }
  if (storedEstimate !== null && !row.usage_complete) return { cost: null, estimatedCost: toMoney(storedEstimate) }
  const items = row.usage_items ?? [
    {
      cache_creation_1h_input_tokens: 0,
      web_search_requests: 0,
      ...row,
      model: row.model_served ?? row.model_requested ?? '',
    },
  ]
  const { usd, isExact } = priceUsageItems(table, row.upstream_provider ?? '', items, Date.parse(row.timestamp))
  if (isExact && row.usage_complete) return { cost: toMoney(usd), estimatedCost: null }
  return { cost: null, estimatedCost: toMoney(storedEstimate ?? usd) }
}

/** Version 0.1.0 stored a null cost for refusals, error statuses and connection timeouts. */
const isUnbilled = ({ status, status_code = 0, failure_reason = null }: PricedRow): boolean =>
  status === 'refused' ||
  failure_reason === 'upstream-connect-timeout' ||
  (status !== 'client-aborted' && failure_reason === null && status_code >= 300)
