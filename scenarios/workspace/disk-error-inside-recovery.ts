import assert from 'node:assert/strict'
import { buildPinPolicy, catchCrash, scenario } from '../../world/index.ts'
import { chooseWorkspaceFixture, matchDiskOperation } from './_fixture.ts'

export default scenario({
  guarantee: 'ENOSPC or EIO at any step of a recovery leaves the transaction for the next recovery to close.',
  adr: ['0140 D4'],
  proves: ['failed-append-stays-open'],
  async run({ factory, choose }) {
    const fixture = chooseWorkspaceFixture({ factory, choose })
    await fixture.createRevisions(1)
    const [crashPoint, expectedRecord] = choose.each('first crash', [
      [matchDiskOperation('rename', 'policies.json'), 'aborted 1'],
      [matchDiskOperation('write', 'policy-audit.jsonl'), 'committed 2'],
      [matchDiskOperation('sync', 'policy-audit.jsonl'), 'committed 2'],
    ])
    fixture.host.faults.crashAt(crashPoint)
    await catchCrash(fixture.saveMutation({ kind: 'update', policy: buildPinPolicy('main', 'glm-2') }))

    const fault = fixture.host.faults.failAnywhere()
    await fixture.runRecovery().catch((error) => assert.match(error.code, /^(EIO|ENOSPC)$/))
    fault.stop()
    await fixture.runRecovery()
    fixture.host.powerCut()
    await fixture.runRecovery()

    assert.deepEqual(fixture.listAuditRecords(), ['committed 1', expectedRecord])
    fixture.assertConsistent()
  },
})
