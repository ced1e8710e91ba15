import assert from 'node:assert/strict'
import { readFixture, scenario } from '../../world/index.ts'
import { COST_USD } from '../proxy/_support.ts'

const HYDRAFLOW_ROW = String(readFixture('vectors/samples/ledger-row.json')).trim()
const LEDGERS = {
  'a torn last row': [`${HYDRAFLOW_ROW}\n${HYDRAFLOW_ROW.slice(0, 90)}`, 0],
  'zeros from a power cut': [`${HYDRAFLOW_ROW}\n\0\0\0\0`, 0],
  'a row after a hole': [`{"req\0\0\0${HYDRAFLOW_ROW}\n`, 1],
  'no last newline': [HYDRAFLOW_ROW, 0],
  'saved on Windows': [`\ufeff${HYDRAFLOW_ROW}\r\n\r\n`, 0],
  'lines that are not rows': [`null\n{"cost_usd":5}\n${HYDRAFLOW_ROW}\na note`, 3],
} as const

export default scenario({
  guarantee: 'A ledger that is torn, manually edited or written by HydraFlow opens, loses no row and accepts new rows.',
  seeds: 2,
  async run({ gateway, choose }) {
    const [text, unreadableRowCount] = LEDGERS[choose.each('ledger', Object.keys(LEDGERS)) as keyof typeof LEDGERS]
    gateway.host.files.write(gateway.settings.ledgerPath, text)

    await gateway.send((await gateway.boundKey()).token)

    const { total, unreadable_rows } = (await gateway.control('GET', '/control/v2/spend')).json
    assert.deepEqual([total.requests, total.cost_usd, unreadable_rows], [2, COST_USD * 2, unreadableRowCount])
  },
})
