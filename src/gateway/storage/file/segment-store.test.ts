import { appendFileSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import * as fc from 'fast-check'
import { expect, onTestFinished, test } from 'vitest'
import {
  buildLedgerRow,
  formatLedger,
  PRIVATE_MODEL,
  summarizeRows,
  summarizeSpend,
} from '../../../../scenarios/ledger/_rows.ts'
import { nodePorts } from '../../../node/ports.ts'
import { SPEND_DIMENSIONS } from '../../../protocol/spend.ts'
import { createPriceTable } from '../../pricing/price-table.ts'
import { createLedgerReader } from '../../reports/ledger-reader.ts'
import { MAX_ROLLUP_GROUPS, SPEND_LAYOUTS } from '../../reports/rollup.ts'
import { createRollupDirectory } from './rollup-directory.ts'
import { openFileSegmentStore } from './segment-store.ts'

const SHAPE = { startMs: Date.parse('2026-08-01'), intervalMs: 900_000, rowsPerSpawn: 3, concurrentSpawns: 2 }
const buildRows = (count, offset = 0, shape = SHAPE) =>
  Array.from({ length: count }, (_, index) => buildLedgerRow(offset + index, shape))

function createFixture(rows, leafBytes = 8192) {
  const directory = mkdtempSync(join(tmpdir(), 'hfroute-rollups-'))
  const path = join(directory, 'requests.jsonl')
  const rollupPath = `${path}.rollups`
  writeFileSync(path, formatLedger(rows))
  const ports = nodePorts()
  const fixture = {
    path,
    rollupPath,
    prices: { table: createPriceTable() },
    scannedCount: 0,
    onLine() {},
    reader: null,
  }
  function restartReader() {
    const options = { disk: ports.disk, path, rollups: createRollupDirectory(ports.disk, rollupPath), leafBytes }
    fixture.reader = createLedgerReader(ports, {
      async openStore(_fingerprint, signal) {
        const store = await openFileSegmentStore(options, signal)
        const scanLines = (segments, onLine) =>
          store.scanLines(segments, (line) => {
            fixture.scannedCount++
            fixture.onLine()
            onLine(line)
          })
        return { ...store, scanLines }
      },
      layouts: SPEND_LAYOUTS,
      prices: fixture.prices,
    })
  }
  function querySpend(query, signal = new AbortController().signal) {
    fixture.scannedCount = 0
    return fixture.reader.querySpend({ by: 'repo', ...query }, signal)
  }
  restartReader()
  onTestFinished(async () => {
    await fixture.reader.close()
    rmSync(directory, { recursive: true })
  })
  return Object.assign(fixture, {
    restart: restartReader,
    querySpend,
    listRollupPaths: () => readdirSync(rollupPath).map((name) => join(rollupPath, name)),
    async expectSpend(expectedRows, query = {}) {
      expect(summarizeSpend(await querySpend(query))).toEqual(summarizeRows(expectedRows, { by: 'repo', ...query }))
    },
  })
}

test('every query equals the sum of the matching rows', async () => {
  const rows = buildRows(600)
  const { expectSpend } = createFixture(rows)
  const pickField = (getField) => fc.constantFrom(...rows.map(getField).filter((value) => value !== null))
  const dimension = fc.constantFrom(...SPEND_DIMENSIONS)
  const createRareArbitrary = (arbitrary) => fc.oneof({ arbitrary: fc.constant(undefined), weight: 6 }, arbitrary)
  const queries = fc.record({
    by: dimension,
    split: fc.option(dimension, { nil: undefined, freq: 2 }),
    since: fc.option(
      pickField((row) => row.timestamp),
      { nil: undefined, freq: 2 },
    ),
    until: fc.option(
      pickField((row) => row.timestamp),
      { nil: undefined, freq: 2 },
    ),
    repo: createRareArbitrary(pickField((row) => row.repo_slug)),
    role: createRareArbitrary(pickField((row) => row.principal.id)),
    account: createRareArbitrary(pickField((row) => row.account_id)),
    issue: createRareArbitrary(pickField((row) => row.principal.issue_number)),
    pr: createRareArbitrary(pickField((row) => row.principal.pr_number)),
  })

  await fc.assert(
    fc.asyncProperty(queries, (query) => expectSpend(rows, query)),
    { seed: 1, numRuns: 60 },
  )
})

test('after a restart, a query scans only the rows near the end and near the bounds of its range', async () => {
  const rows = buildRows(300)
  const fixture = createFixture(rows)
  await fixture.querySpend({})
  fixture.restart()

  await fixture.expectSpend(rows, { by: 'pr' })
  expect(fixture.scannedCount).toBeLessThan(10)
  await fixture.expectSpend(rows, { since: rows[70].timestamp, until: rows[200].timestamp })
  expect(fixture.scannedCount).toBeLessThan(30)
})

test.each([
  ['deleted', (path) => rmSync(path)],
  ['truncated', (path) => writeFileSync(path, readFileSync(path).subarray(0, 200))],
  ['zeroed', (path) => writeFileSync(path, readFileSync(path).fill(0))],
  ['changed in one digit', (path) => writeFileSync(path, readFileSync(path, 'utf8').replaceAll('0000"', '0001"'))],
  ['given a negative length', (path) => writeFileSync(path, readFileSync(path, 'utf8').replace(/,\d/, ',-'))],
])('rollups that were %s are rebuilt, and the total is right', async (_, damageFile) => {
  const rows = buildRows(80)
  const fixture = createFixture(rows)
  await fixture.querySpend({})

  for (const path of fixture.listRollupPaths().filter((path) => path.endsWith('.rollup'))) damageFile(path)

  await fixture.expectSpend(rows)
  expect(fixture.scannedCount).toBe(80)
  await fixture.expectSpend(rows)
  expect(fixture.scannedCount).toBeLessThan(10)
})

const relabelRow = (row, index) => (index === 3 ? { ...row, repo_slug: row.repo_slug.replace('acme', 'acmf') } : row)

function replaceFile(path, rows) {
  writeFileSync(`${path}.new`, formatLedger(rows))
  renameSync(`${path}.new`, path)
}
const overwriteFile = (path, rows) => writeFileSync(path, formatLedger(rows))

test.each([
  ['replaced, with one byte changed and more rows', replaceFile, buildRows(90).map(relabelRow)],
  ['edited in place, with one byte changed', overwriteFile, buildRows(80).map(relabelRow)],
  ['edited in place, with one row removed and more appended', overwriteFile, buildRows(90).toSpliced(3, 1)],
  ['truncated and refilled beyond its old size', overwriteFile, buildRows(100, 1000)],
  ['removed', (path) => rmSync(path), []],
])('a ledger that was %s is read again, before and after a restart', async (_, editFile, editedRows) => {
  for (const shouldRestart of [false, true]) {
    const fixture = createFixture(buildRows(80))
    await fixture.querySpend({})

    editFile(fixture.path, editedRows)
    if (shouldRestart) fixture.restart()

    await fixture.expectSpend(editedRows)
  }
})

test('a row that lacked only a rate is priced once the rate is known, and the ledger is not rewritten', async () => {
  const unpricedRow = { ...buildRows(1)[0], status: 'completed', usage_complete: true, cost_usd: null }
  Object.assign(unpricedRow, { model_served: PRIVATE_MODEL, estimated_cost_usd: 9, input_tokens: 1_000_000 })
  Object.assign(unpricedRow, { output_tokens: 0, cache_read_input_tokens: 0, cache_creation_input_tokens: 0 })
  const fixture = createFixture(Array(20).fill(unpricedRow))
  expect((await fixture.querySpend({})).total).toMatchObject({ unpriced: 20, cost_usd: 0, total_cost_usd: 180 })

  fixture.prices.table = createPriceTable(new Map([[PRIVATE_MODEL, { input_mtok: 2, output_mtok: 8 }]]))

  expect((await fixture.querySpend({})).total).toMatchObject({ unpriced: 0, cost_usd: 40, total_cost_usd: 40 })
  expect(readFileSync(fixture.path, 'utf8')).toBe(formatLedger(Array(20).fill(unpricedRow)))
})

test('unreadable lines are counted once, even if longer than a segment, and a torn last row is ignored', async () => {
  const rows = buildRows(80)
  const fixture = createFixture(rows.slice(0, 40))
  appendFileSync(fixture.path, `${'x'.repeat(30_000)}\nnull\n${formatLedger(rows.slice(40))}{"request_id":`)

  await fixture.expectSpend(rows)
  expect((await fixture.querySpend({ since: rows[79].timestamp })).unreadable_rows).toBe(2)
})

test('a grouping that is too large for a rollup is read from smaller segments', async () => {
  const rows = buildRows(MAX_ROLLUP_GROUPS * 1.2, 0, { ...SHAPE, intervalMs: 1000, rowsPerSpawn: 1 })
  const fixture = createFixture(rows, 640 * 1024)
  await fixture.querySpend({})

  await fixture.expectSpend(rows, { by: 'spawn' })
  expect(fixture.scannedCount).toBeLessThan(700)
})

test('an aborted query stops, and the rebuild that it began finishes in the background', async () => {
  const rows = buildRows(300)
  const fixture = createFixture(rows)
  const controller = new AbortController()
  fixture.onLine = () => controller.abort()

  await expect(fixture.querySpend({}, controller.signal)).rejects.toMatchObject({ name: 'AbortError' })
  expect(fixture.scannedCount).toBeLessThan(20)

  await expect.poll(() => fixture.scannedCount, { timeout: 30_000 }).toBeGreaterThan(290)
  await fixture.expectSpend(rows)
  expect(fixture.scannedCount).toBeLessThan(20)
})

test('the total is right when no rollup can be stored', async () => {
  const rows = buildRows(80)
  const fixture = createFixture(rows)
  writeFileSync(fixture.rollupPath, 'a file, not a directory')

  await fixture.expectSpend(rows, { since: rows[20].timestamp })
})
