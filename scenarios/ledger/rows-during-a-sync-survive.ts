import assert from 'node:assert/strict'
import { type DiskOperation, scenario } from '../../world/index.ts'
import { COST_USD } from '../proxy/_support.ts'

const isLedgerSync = ({ call, path }: DiskOperation) => call === 'sync' && path.endsWith('requests.jsonl')

export default scenario({
  guarantee: 'A row that is written while a sync is in progress becomes durable, even if that sync or the next fails.',
  seeds: 1,
  async run({ gateway, choose, sleep }) {
    const { faults } = gateway.host
    const { token } = await gateway.boundKey()
    const failedSyncNumber = choose.each('failed sync', [0, 1, 2])
    const hold = faults.hold(isLedgerSync)
    await gateway.send(token)
    await hold.arrived

    await gateway.send(token)
    let syncCount = 0
    faults.fail((operation) => isLedgerSync(operation) && ++syncCount === failedSyncNumber)
    hold.release()
    await sleep(3000)

    gateway.host.powerCut()
    assert.deepEqual(
      gateway.ledger().map((row) => row.cost_usd),
      [COST_USD, COST_USD],
    )
  },
})
