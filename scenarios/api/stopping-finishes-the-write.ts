import assert from 'node:assert/strict'
import { buildPinPolicy, scenario } from '../../world/index.ts'
import { createWorkspaceFixture, matchDiskOperation } from '../workspace/_fixture.ts'

export default scenario({
  guarantee: 'During a graceful shutdown, the factory completes and acknowledges the write in progress.',
  adr: ['0140 D4'],
  seeds: 3,
  async run({ factory, sleep }) {
    const diskHold = factory.host.faults.hold(matchDiskOperation('write', 'policy-audit.jsonl'))
    const pendingSave = factory.save(buildPinPolicy('main', 'glm-1'))
    await diskHold.arrived

    await Promise.all([factory.stop(), sleep(1000).then(diskHold.release)])

    assert.equal(await pendingSave, 1)
    assert.deepEqual(createWorkspaceFixture(factory).assertConsistent(), [1])
  },
})
