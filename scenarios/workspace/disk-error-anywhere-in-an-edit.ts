import assert from 'node:assert/strict'
import { isMutationError } from '../../src/factory/workspace/mutation-error.ts'
import { scenario } from '../../world/index.ts'
import { chooseWorkspaceFixture, createRange, getTypedKeys, MUTATIONS } from './_fixture.ts'

export default scenario({
  guarantee:
    'ENOSPC or EIO at any step of any mutation is reported as a storage error, and the next write finds a consistent workspace.',
  adr: ['0140 D4'],
  proves: ['failed-append-stays-open', 'failed-replace-keeps-intent', 'one-open-transaction'],
  sometimes: ['failed replace', 'failed append', 'failed clean-up'],
  async run({ factory, choose, reached }) {
    const fixture = chooseWorkspaceFixture({ factory, choose })
    const [priorRevision, mutation] = MUTATIONS[choose.each('edit', getTypedKeys(MUTATIONS))]
    await fixture.createRevisions(priorRevision)

    const fault = fixture.host.faults.failAnywhere()
    const result = await fixture.applyMutation(mutation)
    fault.stop()

    const isApplied = fixture.readSnapshot().revision > priorRevision
    if (isMutationError(result)) {
      assert.equal(result.code, 'storage-unavailable')
      if (isApplied) assert.match(result.detail, /may or may not be in force/)
    } else {
      assert(isApplied)
      if (fault.injectedAt) reached('failed clean-up')
    }
    const failedReplace = /^(write|sync|rename) policies\.json/.test(fault.injectedAt ?? '')
    const failedAppend = /^(write|sync) policy-audit/.test(fault.injectedAt ?? '')
    if (failedReplace || failedAppend) {
      reached(failedReplace ? 'failed replace' : 'failed append')
      assert(
        isMutationError(result) && fixture.files.exists(fixture.paths.journal),
        'the mutation must be rejected and its journal retained',
      )
    }

    // No explicit recovery: a write closes the open transaction before it starts its own.
    const lastRevision = await fixture.saveMutation({ kind: 'rollback', target_revision: 0 })
    fixture.host.powerCut()
    assert.equal(lastRevision, priorRevision + Number(isApplied) + 1)
    assert.deepEqual(fixture.assertConsistent(), createRange(lastRevision))
    if (failedReplace) assert.equal(fixture.listAuditRecords()[priorRevision], `aborted ${priorRevision}`)
  },
})
