import { SPEND_DIMENSIONS } from '../../../protocol/spend.ts'
import type { StoredRow } from '../../ledger/stored-row.ts'
import { getGroupKey, RECEIPT_DIMENSIONS } from '../../reports/dimensions.ts'
import { getRecordedCost, getRowSums, toSpendTotals } from '../../reports/sums.ts'

// Applies JSON string escaping, because PostgreSQL `text` cannot store a NUL or a lone surrogate. Ordinary names are
// unchanged.
const escapeKey = (key: string | null): string | null => key && JSON.stringify(key).slice(1, -1)

/** Returns the `hfroute_ledger` record of `row`. Its costs are those that `row` was written with. */
export const toColumns = (row: StoredRow) => ({
  request_id: row.request_id,
  key_id: row.key_id,
  started_at: row.timestamp,
  refusal: escapeKey(getGroupKey(row, 'refusal')),
  forwarded_model: escapeKey(getGroupKey(row, 'forwardedModel')),
  ...Object.fromEntries(SPEND_DIMENSIONS.map((dimension) => [dimension, escapeKey(getGroupKey(row, dimension))])),
  ...toSpendTotals(getRowSums(row, getRecordedCost(row))),
  receipt_keys: JSON.stringify(RECEIPT_DIMENSIONS.map((dimension) => getGroupKey(row, dimension))),
  line: JSON.stringify(row),
})
