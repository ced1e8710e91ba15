import assert from 'node:assert/strict'
import { catchCrash, scenario } from '../../world/index.ts'
import { chooseWorkspaceFixture, createRange, getTypedKeys, MUTATIONS, matchDiskOperation } from './_fixture.ts'

export default scenario({
  guarantee:
    'Every mutation is atomic under a kill or power cut at any step, and recovery reports whether it was applied.',
  adr: ['0140 D4'],
  proves: ['intent-precedes-snapshot', 'crash-before-replace', 'recovery-is-idempotent'],
  sometimes: ['clean', 'completed', 'rolled-back', 'acknowledged'],
  async run({ factory, choose, reached }) {
    const fixture = chooseWorkspaceFixture({ factory, choose })
    const [priorRevision, mutation] = MUTATIONS[choose.each('edit', getTypedKeys(MUTATIONS))]
    await fixture.createRevisions(priorRevision)

    const crash = fixture.host.faults.crashAnywhere()
    // A torn power cut can persist the journal's unlink and lose a newly created audit log. That outcome is only
    // sampled, so check the order of operations directly.
    let [isAuditEntryUnsynced, wasJournalRemovedEarly] = [false, false]
    fixture.host.faults.fail((operation) => {
      if (matchDiskOperation('create', 'policy-audit.jsonl')(operation)) isAuditEntryUnsynced = true
      if (matchDiskOperation('sync-directory', 'routing')(operation)) isAuditEntryUnsynced = false
      if (matchDiskOperation('unlink', 'policy-journal.json')(operation))
        wasJournalRemovedEarly ||= isAuditEntryUnsynced
      return false
    })
    const acknowledged = await catchCrash(fixture.saveMutation(mutation))
    crash.stop()
    if (acknowledged) fixture.host.powerCut()

    const isApplied = fixture.readSnapshot().revision > priorRevision
    const isTransactionOpen = fixture.files.exists(fixture.paths.journal)
    assert(isApplied || !acknowledged, 'an acknowledged mutation was lost')
    const verification = await fixture.withWorkspace((workspace) => workspace.verify())
    assert.deepEqual(verification.problems, [], 'verification reported an interrupted transaction as corruption')

    const outcome = await fixture.runRecovery()
    assert(!wasJournalRemovedEarly, 'the journal was removed before the record was durable')
    reached(acknowledged ? 'acknowledged' : outcome)
    assert.equal(outcome, !isTransactionOpen ? 'clean' : isApplied ? 'completed' : 'rolled-back')
    fixture.host.powerCut()
    // A journal whose unlink was not synced reappears, and recovery must close it without a second record.
    if (outcome === 'clean' && !acknowledged) await fixture.runRecovery()

    assert.deepEqual(fixture.assertConsistent(), createRange(priorRevision + Number(isApplied)))
    const aborted = fixture.listAuditRecords().filter((record) => record.startsWith('aborted'))
    assert.deepEqual(aborted, outcome === 'rolled-back' ? [`aborted ${priorRevision}`] : [])
    assert.equal(
      await fixture.saveMutation({ kind: 'rollback', target_revision: 0 }),
      priorRevision + Number(isApplied) + 1,
    )
  },
})
