import assert from 'node:assert/strict'
import { toColumns } from '../../src/gateway/storage/postgres/ledger-table.ts'
import type { LedgerRow } from '../../src/protocol/ledger.ts'
import type { SpendQuery } from '../../src/protocol/spend.ts'
import { WORLD_START_MS } from '../../world/core/scheduler.ts'
import { scenario } from '../../world/index.ts'
import { buildLedgerRow, summarizeRows, summarizeSpend } from '../ledger/_rows.ts'

const SHAPE = { startMs: WORLD_START_MS - 71 * 3_600_000, intervalMs: 20_000, rowsPerSpawn: 5, concurrentSpawns: 2 }
const ROWS = Array.from({ length: 130 }, (_, index) => buildLedgerRow(index, SHAPE))
const [LATE_ROW, ...STORED_ROWS] = ROWS as [LedgerRow, ...LedgerRow[]]
const CUTOFF = STORED_ROWS[20]?.timestamp as string

const buildInsert = (rows: LedgerRow[]) =>
  `insert into hfroute_ledger select * from json_populate_recordset(null::hfroute_ledger, '${JSON.stringify(rows.map(toColumns))}')`

const EDITS: Record<string, [sql: string, expectedRows: LedgerRow[]]> = {
  'a late row': [buildInsert([LATE_ROW]), ROWS],
  'deleted rows': [
    `delete from hfroute_ledger where started_at < '${CUTOFF}'`,
    STORED_ROWS.filter(({ timestamp }) => timestamp >= CUTOFF),
  ],
  'updated rows': [
    `update hfroute_ledger set line = replace(line, '"repo_slug":"acme', '"repo_slug":"zeta')`,
    STORED_ROWS.map((row) => ({ ...row, repo_slug: row.repo_slug.replace('acme', 'zeta') })),
  ],
  'a truncated ledger': ['truncate hfroute_ledger', []],
  'a damaged rollup': [`update hfroute_rollups set content = replace(content, '0"', '1"')`, STORED_ROWS],
  'no index': ['delete from hfroute_ledger_buckets', STORED_ROWS],
}

export default scenario({
  guarantee:
    'A report on PostgreSQL equals the rows, whatever was done to the ledger or its rollups since the last one.',
  stores: ['postgres'],
  seeds: 1,
  async run({ gateway, database, choose }) {
    async function assertSpend(rows: LedgerRow[], query: Pick<SpendQuery, 'by' | 'since'>): Promise<void> {
      const response = await gateway.control('GET', `/control/v2/spend?${new URLSearchParams(query)}`)
      assert.deepEqual(summarizeSpend(response.json), summarizeRows(rows, query))
    }
    database.execute(buildInsert(STORED_ROWS))
    await assertSpend(STORED_ROWS, { by: 'pr' })
    const scanCount = database.statements.filter(({ name }) => name === 'scan-rows').length
    await assertSpend(STORED_ROWS, { by: 'repo' })
    assert.equal(
      database.statements.filter(({ name }) => name === 'scan-rows').length,
      scanCount,
      'rows were scanned again',
    )

    const [sql, expectedRows] = EDITS[choose.each('edit', Object.keys(EDITS))] as [string, LedgerRow[]]
    database.execute(sql)

    await assertSpend(expectedRows, { by: 'repo' })
    await assertSpend(expectedRows, { by: 'role', since: CUTOFF })
  },
})
