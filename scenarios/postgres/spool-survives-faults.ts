import assert from 'node:assert/strict'
import { type DiskOperation, scenario } from '../../world/index.ts'
import { COST_USD } from '../proxy/_support.ts'
import { SPOOL_DIR, streamAcrossOutage } from './_support.ts'

const isSpoolOperation = ({ path }: DiskOperation) => path.startsWith(SPOOL_DIR)

export default scenario({
  guarantee:
    'A spooled row reaches the database exactly once, whichever disk operation or statement fails during its delivery.',
  stores: ['postgres'],
  sometimes: ['delivery was interrupted'],
  seeds: 2,
  async run(world) {
    const { gateway, database, choose, sleep, reached, weather } = world
    weather('calm')
    const { token } = await gateway.boundKey()
    await streamAcrossOutage(world, token, () => database.kill())

    const faults = {
      'crash at a statement': () => database.faults.crashAnywhere(),
      reset: () => database.faults.failAnywhere(),
      'crash at a disk operation': () => gateway.host.faults.crashAnywhere({ match: isSpoolOperation }),
      'disk error': () => gateway.host.faults.failAnywhere({ match: isSpoolOperation }),
    }
    const fault = faults[choose.each('fault', Object.keys(faults)) as keyof typeof faults]()
    database.start()
    await sleep(2000)
    fault.stop()
    if (fault.injectedAt) reached('delivery was interrupted')

    // A kill keeps an unsynced unlink, and a power cut undoes it.
    gateway.kill()
    await gateway.start()
    assert.equal(gateway.ledger().length, 1)
    gateway.host.powerCut()
    await gateway.start()
    assert.deepEqual(
      gateway.ledger().map((row) => row.cost_usd),
      [COST_USD],
    )
    assert.deepEqual(gateway.host.files.list(SPOOL_DIR), [])
  },
})
