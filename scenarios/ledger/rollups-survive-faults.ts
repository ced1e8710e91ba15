import assert from 'node:assert/strict'
import { LEAF_BYTES } from '../../src/gateway/storage/file/segment-store.ts'
import { scenario } from '../../world/index.ts'
import { buildLedgerRow, formatLedger, summarizeRows, summarizeSpend } from './_rows.ts'

const SHAPE = { startMs: Date.parse('2026-01-01'), intervalMs: 3_600_000, rowsPerSpawn: 5, concurrentSpawns: 2 }
const ROWS = Array.from({ length: 24 }, (_, index) => buildLedgerRow(index, SHAPE))
// Long paths let a few rows fill one segment and part of the next.
const LEDGER = formatLedger(ROWS.map((row) => ({ ...row, path: '/'.repeat(LEAF_BYTES / 22) })))

export default scenario({
  guarantee: 'A crash or disk error while rollups are written or read never makes a report wrong.',
  seeds: 1,
  async run({ gateway, choose, sleep }) {
    const { files, faults } = gateway.host
    const { ledgerPath } = gateway.settings
    files.write(ledgerPath, LEDGER)
    const isRollupOperation = ({ path }: { path: string }) => path.endsWith('.rollup')
    const isCrash = choose.each('fault', ['crash', 'error']) === 'crash'
    const fault = isCrash
      ? faults.crashAnywhere({ match: isRollupOperation, kinds: ['torn-power-cut'] })
      : faults.failAnywhere({ match: isRollupOperation })

    await gateway.start().catch(() => {})
    await sleep(100)
    if (!gateway.isUp) await gateway.start()

    const spend = (await gateway.control('GET', '/control/v2/spend?by=role')).json
    assert.deepEqual(summarizeSpend(spend), summarizeRows(ROWS, { by: 'role' }))
    fault.stop()
    const readFault = faults.fail(({ call, path }) => call === 'read' && path === ledgerPath)
    assert.equal((await gateway.control('GET', '/control/v2/spend')).json.code, 'storage-unavailable')
    readFault.stop()
    await gateway.control('GET', '/control/v2/spend')
    assert(files.exists(`${ledgerPath}.rollups/0-${LEAF_BYTES}.rollup`), 'the rollup was not rebuilt')
  },
})
