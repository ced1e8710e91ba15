import assert from 'node:assert/strict'
import { type DiskOperation, scenario } from '../../world/index.ts'

const isLedgerWriteOrStat = ({ call, path }: DiskOperation) =>
  ['write', 'stat'].includes(call) && path.endsWith('requests.jsonl')

export default scenario({
  guarantee: 'Rows appended just before the ledger becomes unwritable are still synced within 100 ms, or at shutdown.',
  seeds: 2,
  async run({ gateway, choose, sleep, weather }) {
    const { faults } = gateway.host
    weather('calm')
    const { token } = await gateway.boundKey()
    assert.equal((await gateway.send(token)).status, 200)

    if (choose.each('disk', ['full', 'failing']) === 'full') faults.fill()
    else faults.fail(isLedgerWriteOrStat)
    await gateway.send(token).catch(() => null)
    await (choose.each('then', ['time passes', 'a stop']) === 'a stop' ? gateway.stop() : sleep(100))
    gateway.host.powerCut('all')

    faults.clearFaults()
    await gateway.start()
    assert.equal(gateway.ledger().filter((row) => row.status === 'completed').length, 1)
  },
})
