import { createBatcher } from '../../../io/batcher.ts'
import type { Ports } from '../../../ports.ts'
import type { Receipt } from '../../../protocol/mint.ts'
import { UNITS_PER_USD } from '../../../protocol/money.ts'
import { COUNT_FIELDS } from '../../../protocol/spend.ts'
import { parseStoredRow } from '../../ledger/stored-row.ts'
import { getRowCost } from '../../pricing/row-cost.ts'
import { getGroupKeys, RECEIPT_DIMENSIONS, toGroupKeys } from '../../reports/dimensions.ts'
import { addToKeyUsage, buildReceipt, createEmptyKeyUsage, type KeyUsage } from '../../reports/key-usage.ts'
import { createLedgerReader } from '../../reports/ledger-reader.ts'
import { SPEND_LAYOUTS } from '../../reports/rollup.ts'
import type { Reports } from '../../reports/store.ts'
import { getRowSums, type Sums } from '../../reports/sums.ts'
import type { StorageDependencies } from '../storage.ts'
import type { Database } from './database.ts'
import { openPostgresSegmentStore } from './segment-store.ts'

const KEYS_PER_QUERY = 200

// The database sums the rows that have an exact cost. The others are returned as lines, because the current prices may
// apply to them. A record whose `cost` is null counts the key's start records.
const USAGE_STATEMENT = {
  name: 'receipts',
  text: `select key_id, receipt_keys, case when unpriced > 0 or receipt_keys is null then line end as unpriced_line,
      round(sum(cost_usd) * ${UNITS_PER_USD})::text as cost,
      ${COUNT_FIELDS.map((field) => `sum(${field})::float8 as ${field}`)}
    from hfroute_ledger where key_id = any($1) group by 1, 2, 3
    union all select key_id, null, null, null, ${COUNT_FIELDS.map(() => 'count(*)::float8')}
    from hfroute_open_requests where key_id = any($1) group by 1`,
}

interface UsageRecord extends Omit<Sums, 'cost'> {
  key_id: string
  receipt_keys: string
  unpriced_line: string | null
  cost: string | null
}

// Other replicas may have other prices during a rolling restart, so their rollups are kept for a while. Unlike `<>`,
// the two comparisons can use the primary key.
const PRUNE_STATEMENT = {
  name: 'prune-rollups',
  text: `delete from hfroute_rollups
    where (price_fingerprint < $1 or price_fingerprint > $1) and written_at < now() - interval '1 day'`,
}

export interface PostgresReportsOptions extends StorageDependencies {
  /** For receipts, which must be prompt. */
  serving: Database
  reporting: Database
  /** False while rows may be in the spool. A receipt would then be incomplete. */
  isLedgerWritable(): boolean
}

export function openPostgresReports(
  ports: Pick<Ports, 'clock' | 'log'>,
  { serving, reporting, requestTracker, isLedgerWritable, prices }: PostgresReportsOptions,
): Reports {
  let prunedFingerprint: string | null = null
  const reader = createLedgerReader(ports, {
    async openStore(priceFingerprint, signal) {
      if (priceFingerprint !== prunedFingerprint) await reporting.query(PRUNE_STATEMENT, priceFingerprint)
      prunedFingerprint = priceFingerprint
      return openPostgresSegmentStore({ database: reporting, clock: ports.clock }, priceFingerprint, signal)
    },
    layouts: SPEND_LAYOUTS,
    prices,
  })

  async function readReceipts(database: Database, keyIds: string[]): Promise<Receipt[]> {
    const usages = new Map<string, KeyUsage>()
    const getUsage = (keyId: string) => usages.getOrInsertComputed(keyId, createEmptyKeyUsage)
    const openCounts = new Map<string, number>()
    await database.streamRows<UsageRecord>(USAGE_STATEMENT, [keyIds], ({ key_id: keyId, cost, ...record }) => {
      if (cost === null) openCounts.set(keyId, record.requests)
      else if (record.unpriced_line === null) {
        const keys = toGroupKeys(RECEIPT_DIMENSIONS, JSON.parse(record.receipt_keys))
        addToKeyUsage(getUsage(keyId), keys, { ...record, cost: BigInt(cost), estimatedCost: 0n })
      } else {
        const row = parseStoredRow(record.unpriced_line)
        const sums = row && getRowSums(row, getRowCost(row, prices.table))
        if (sums) addToKeyUsage(getUsage(keyId), getGroupKeys(row, RECEIPT_DIMENSIONS), sums)
      }
    })
    // A request that is uploading or waiting has no start record, so only its own replica knows of it.
    return keyIds.map((keyId) =>
      buildReceipt(getUsage(keyId), Math.max(openCounts.get(keyId) ?? 0, requestTracker.countInFlight(keyId))),
    )
  }

  function createReceiptGetter(database: Database) {
    const readBatchReceipts = (keyIds: string[]) => readReceipts(database, keyIds)
    const enqueueKey = createBatcher(ports.clock, { maxItems: KEYS_PER_QUERY, run: readBatchReceipts })
    return async (keyId: string) => (isLedgerWritable() ? enqueueKey(keyId).catch(() => null) : null)
  }

  const getListedReceipt = createReceiptGetter(reporting)
  reader.updateRollups()
  return {
    ...reader,
    getReceipt: createReceiptGetter(serving),
    listReceipts: (keyIds) => Promise.all(keyIds.map(getListedReceipt)),
  }
}
