import assert from 'node:assert/strict'
import { buildPinPolicy, catchCrash, scenario } from '../../world/index.ts'
import { chooseWorkspaceFixture, getMainPolicyModel, matchDiskOperation } from './_fixture.ts'

export default scenario({
  guarantee:
    'If the factory crashes after the snapshot is replaced, and again during recovery, the revision gets exactly one record.',
  adr: ['0140 D4'],
  proves: ['crash-between-replace-and-append', 'recovery-is-idempotent'],
  sometimes: ['a second crash', 'no second crash'],
  async run({ factory, choose, reached }) {
    const fixture = chooseWorkspaceFixture({ factory, choose })
    const { faults } = factory.host
    await factory.save(buildPinPolicy('main', 'glm-1'), fixture.repo)

    faults.crashAt(matchDiskOperation('write', 'policy-audit.jsonl'), choose.each('first crash', ['kill', 'power-cut']))
    await assert.rejects(
      factory.mutate({ kind: 'update', expected_revision: 1, policy: buildPinPolicy('main', 'glm-2') }, fixture.repo),
    )
    assert.equal(fixture.readSnapshot().revision, 2)
    assert.deepEqual(fixture.listAuditRecords(), ['committed 1'])

    const secondCrash = faults.crashAnywhere()
    await catchCrash(factory.start())
    secondCrash.stop()
    reached(secondCrash.injectedAt ? 'a second crash' : 'no second crash')
    if (secondCrash.injectedAt) await factory.start()

    assert.deepEqual(fixture.listAuditRecords(), ['committed 1', 'committed 2'])
    fixture.assertConsistent()
    const { verified, records } = (await factory.api(fixture.getRoutePath('/audit'))).json
    assert.equal(verified, true)
    assert.equal(records[1].payload.recovered, true)
    assert.equal(getMainPolicyModel(records[1].payload), 'glm-2')
    if (!secondCrash.injectedAt) assert(factory.host.logs.some(({ fields }) => fields.outcome === 'completed'))
  },
})
