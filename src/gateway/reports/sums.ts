import { type Money, toMoney, toUsd } from '../../protocol/money.ts'
import type { COUNT_FIELDS, SpendTotals } from '../../protocol/spend.ts'
import type { StoredRow } from '../ledger/stored-row.ts'
import type { RowCost } from '../pricing/row-cost.ts'

/** `SpendTotals` with integer costs, so that a sum does not depend on the order of its terms. */
export interface Sums extends Pick<SpendTotals, (typeof COUNT_FIELDS)[number]> {
  cost: Money
  estimatedCost: Money
}

export const createEmptySums = (): Sums => ({
  requests: 0,
  refused: 0,
  unpriced: 0,
  input_tokens: 0,
  output_tokens: 0,
  cache_read_input_tokens: 0,
  cache_creation_input_tokens: 0,
  cost: 0n,
  estimatedCost: 0n,
})

/** Returns the cost that `row` was written with, without applying the current prices. */
export const getRecordedCost = ({ status, cost_usd, estimated_cost_usd }: StoredRow): RowCost =>
  cost_usd !== null || status === 'refused'
    ? { cost: toMoney(cost_usd ?? 0), estimatedCost: null }
    : { cost: null, estimatedCost: toMoney(estimated_cost_usd ?? 0) }

export const getRowSums = (row: StoredRow, { cost, estimatedCost }: RowCost): Sums => ({
  requests: 1,
  refused: row.status === 'refused' ? 1 : 0,
  unpriced: cost === null ? 1 : 0,
  input_tokens: row.input_tokens,
  output_tokens: row.output_tokens,
  cache_read_input_tokens: row.cache_read_input_tokens,
  cache_creation_input_tokens: row.cache_creation_input_tokens,
  cost: cost ?? 0n,
  estimatedCost: estimatedCost ?? 0n,
})

export function addSums(target: Sums, sums: Sums): void {
  target.requests += sums.requests
  target.refused += sums.refused
  target.unpriced += sums.unpriced
  target.input_tokens += sums.input_tokens
  target.output_tokens += sums.output_tokens
  target.cache_read_input_tokens += sums.cache_read_input_tokens
  target.cache_creation_input_tokens += sums.cache_creation_input_tokens
  target.cost += sums.cost
  target.estimatedCost += sums.estimatedCost
}

export const toSpendTotals = (sums: Sums): SpendTotals => ({
  requests: sums.requests,
  refused: sums.refused,
  unpriced: sums.unpriced,
  input_tokens: sums.input_tokens,
  output_tokens: sums.output_tokens,
  cache_read_input_tokens: sums.cache_read_input_tokens,
  cache_creation_input_tokens: sums.cache_creation_input_tokens,
  cost_usd: toUsd(sums.cost),
  estimated_cost_usd: toUsd(sums.estimatedCost),
  total_cost_usd: toUsd(sums.cost + sums.estimatedCost),
})
