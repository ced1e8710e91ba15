import assert from 'node:assert/strict'
import { buildPinPolicy, scenario } from '../../world/index.ts'
import { chooseWorkspaceFixture, getMainPolicyModel } from './_fixture.ts'

export default scenario({
  guarantee:
    'Repair rejects a mode that would lose usable policies or adopt invalid ones, and an alternative always succeeds.',
  adr: ['0140 D5'],
  seeds: 1,
  async run({ factory, choose }) {
    const fixture = chooseWorkspaceFixture({ factory, choose })
    const { files, paths } = fixture
    const assertRepairRejected = async (adopt: boolean, expectedError: RegExp) => {
      const filesBefore = fixture.readAllFiles()
      await assert.rejects(fixture.runRepair(adopt), expectedError)
      assert.deepEqual(fixture.readAllFiles(), filesBefore)
    }

    await fixture.createRevisions(2)
    files.remove(paths.audit)
    await assertRepairRejected(false, /would remove every policy/)

    files.write(
      paths.snapshot,
      JSON.stringify({ revision: 2, policies: [buildPinPolicy('main', 'glm-1'), buildPinPolicy('rival', 'glm-2')] }),
    )
    await assertRepairRejected(true, /policy main has a different action.*rival/)
    await assertRepairRejected(false, /would remove every policy/)
    files.write(paths.snapshot, JSON.stringify({ revision: 2, policies: [{ id: 'main', priorty: 1 }] }))
    await assertRepairRejected(true, /policies\[0\].*priorty/)

    // With neither the snapshot nor the audit log usable, the repair writes an empty policy set.
    const { mend: repairAction } = await fixture.runRepair()
    assert.deepEqual([repairAction?.policy_count, repairAction?.policies_lost], [0, true])
    assert.deepEqual(fixture.assertConsistent(), [3])

    // A second backup never overwrites the first.
    files.write(paths.snapshot, JSON.stringify({ policies: [buildPinPolicy('main', 'glm-4')] }))
    assert.deepEqual((await fixture.runRepair(true)).mend?.set_aside, [`${paths.snapshot}.damaged-2`])
    assert.match(files.read(`${paths.snapshot}.damaged-1`) ?? '', /priorty/)
    assert.equal(getMainPolicyModel(fixture.readSnapshot()), 'glm-4')

    // An invalid policy set that is already active can be adopted, so that a later mutation can fix it.
    fixture.overwriteSnapshot(9, [buildPinPolicy('main', 'glm-1'), buildPinPolicy('rival', 'glm-2')])
    await fixture.runRepair(true)
    assert.equal(await fixture.saveMutation({ kind: 'disable', policy_id: 'rival' }), 11)
  },
})
