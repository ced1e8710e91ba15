import assert from 'node:assert/strict'
import { CONTROL_TOKEN, scenario } from '../../world/index.ts'

export default scenario({
  guarantee: 'A report whose caller disconnects reads no more rows, whether it is running or queued.',
  stores: ['postgres'],
  seeds: 1,
  async run({ gateway, database, sleep }) {
    await gateway.send((await gateway.boundKey()).token)
    await sleep(100)
    const countScans = () => database.statements.filter(({ name }) => name === 'scan-rows').length
    const scanCount = countScans()
    const hold = database.faults.hold(({ name }) => name === 'index-ledger')
    const callers = [0, 1, 2].map(() => gateway.open(CONTROL_TOKEN, { method: 'GET', path: '/control/v2/spend' }))
    for (const { outgoing } of callers) outgoing.end()
    await hold.arrived
    await sleep(100)

    for (const { outgoing } of callers) outgoing.destroy()
    await sleep(100)
    hold.release()
    await sleep(500)

    assert.equal(countScans(), scanCount)
    assert.equal((await gateway.control('GET', '/control/v2/spend')).json.total.requests, 1)
    assert.equal(countScans(), scanCount + 1)
  },
})
