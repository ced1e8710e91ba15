import { MAX_RECEIPT_MODELS, type Receipt } from '../../protocol/mint.ts'
import type { GroupKeys } from './dimensions.ts'
import { addSums, createEmptySums, type Sums, toSpendTotals } from './sums.ts'

/** The totals of one key's ledger rows. */
export interface KeyUsage
  extends Pick<Receipt, 'refusals' | 'models' | 'models_served' | 'accounts' | 'upstream_errors'> {
  sums: Sums
}

export const createEmptyKeyUsage = (): KeyUsage => ({
  sums: createEmptySums(),
  refusals: {},
  models: [],
  models_served: [],
  accounts: [],
  upstream_errors: {},
})

/** @param keys Must include `RECEIPT_DIMENSIONS`. */
export function addToKeyUsage(usage: KeyUsage, keys: GroupKeys, sums: Sums): void {
  addSums(usage.sums, sums)
  if (keys.refusal) addCount(usage.refusals, keys.refusal, sums.requests)
  for (const error of keys.upstreamErrors?.split(' ') ?? []) addCount(usage.upstream_errors, error, sums.requests)
  addName(usage.models, keys.forwardedModel, MAX_RECEIPT_MODELS)
  addName(usage.models_served, keys.servedModel, MAX_RECEIPT_MODELS)
  addName(usage.accounts, keys.servedAccount, Infinity)
}

function addCount(counts: Record<string, number>, name: string, count: number): void {
  counts[name] = (counts[name] ?? 0) + count
}

/** Keeps the first `maxCount` distinct names in sorted order, so that the result does not depend on the row order. */
function addName(names: string[], name: string | null | undefined, maxCount: number): void {
  if (typeof name !== 'string' || names.includes(name)) return
  names.push(name)
  names.sort().splice(maxCount)
}

export function buildReceipt({ sums, ...lists }: KeyUsage, inFlightCount: number): Receipt {
  const { refused, unpriced, ...totals } = toSpendTotals(sums)
  return {
    ...totals,
    unpriced_requests: unpriced,
    in_flight_requests: inFlightCount,
    ...structuredClone(lists),
    aborted_by: null,
  }
}
