import assert from 'node:assert/strict'
import { catchCrash, ProcessCrashedError, scenario } from '../../world/index.ts'
import { CORRUPTIONS, corruptWorkspace } from './_corruption.ts'
import { chooseWorkspaceFixture, getMainPolicyModel, getTypedKeys } from './_fixture.ts'

export default scenario({
  guarantee:
    'A crash or disk error at any step of a repair loses no data and interrupts no enforcement; a second repair completes it.',
  adr: ['0140 D4', '0140 D5'],
  sometimes: ['recovery finished it', 'a second run finished it'],
  async run({ factory, choose, reached }) {
    const fixture = chooseWorkspaceFixture({ factory, choose })
    const corruption = corruptWorkspace(fixture, choose.each('damage', getTypedKeys(CORRUPTIONS)))
    const wasRoutable = (await fixture.withWorkspace((workspace) => workspace.read())).state === 'ok'

    const { faults } = fixture.host
    const isCrash = choose.each('fault', ['crash', 'error']) === 'crash'
    const fault = isCrash ? faults.crashAnywhere() : faults.failAnywhere()
    const firstRepair = await fixture.runRepair(corruption.adopt).catch((error) => {
      assert(error instanceof ProcessCrashedError || /^(EIO|ENOSPC)$/.test(error.code), error)
      return null
    })
    fault.stop()
    if (firstRepair) fixture.host.powerCut()
    // Recovery of a repair differs from recovery of a mutation only here: it must truncate the corrupt audit lines.
    if (isCrash && fault.injectedAt === 'truncate policy-audit.jsonl') {
      const secondCrash = faults.crashAnywhere()
      await catchCrash(fixture.runRecovery())
      secondCrash.stop()
    }

    const intermediateSnapshot = await fixture.withWorkspace((workspace) => workspace.read())
    assert.notEqual(intermediateSnapshot.state, 'absent', 'the snapshot was absent during the repair')
    if (wasRoutable)
      assert.equal(intermediateSnapshot.state, 'ok', 'an interrupted repair made a usable snapshot unusable')

    const secondRepair = await fixture.runRepair(corruption.adopt)
    fixture.host.powerCut()
    // A journal whose unlink was not synced reappears after the power cut.
    await fixture.runRecovery()
    if (firstRepair) assert.equal(secondRepair.mend, null, 'an acknowledged repair was lost')
    else if (secondRepair.mend) reached('a second run finished it')
    else reached('recovery finished it')

    const newRevisions = fixture.assertConsistent().filter((revision) => revision > corruption.highestRevision)
    // The repair's own journal replaces an unreadable one, so recovery may leave nothing to repair.
    assert(
      newRevisions.length === 1 || (newRevisions.length === 0 && corruption.corruptFile === 'journal'),
      `the repair wrote unexpected revisions [${newRevisions}]`,
    )
    assert.equal(getMainPolicyModel(fixture.readSnapshot()), corruption.expectedModel)
    assert(corruption.hasBackup(), 'the repair kept no backup of the corrupt file')
  },
})
