import assert from 'node:assert/strict'
import { catchCrash, scenario } from '../../world/index.ts'
import { chooseWorkspaceFixture, createRange, MUTATIONS } from './_fixture.ts'

export default scenario({
  guarantee:
    'A crash at any step of a mutation, and another at any step of its recovery, leave at most one audit record for it.',
  adr: ['0140 D4'],
  proves: ['recovery-is-idempotent', 'abort-recorded-once'],
  sometimes: ['committed', 'aborted'],
  async run({ factory, choose, reached }) {
    const fixture = chooseWorkspaceFixture({ factory, choose })
    // Recovery depends only on whether the files already existed, not on the mutation's kind.
    const [priorRevision, mutation] = MUTATIONS[choose.each('edit', ['first create', 'update'])]
    await fixture.createRevisions(priorRevision)

    const firstCrash = fixture.host.faults.crashAnywhere()
    await catchCrash(fixture.saveMutation(mutation))
    firstCrash.stop()
    const secondCrash = fixture.host.faults.crashAnywhere()
    const acknowledged = await catchCrash(fixture.runRecovery())
    secondCrash.stop()
    if (acknowledged) fixture.host.powerCut()
    await fixture.runRecovery()

    const { revision } = fixture.readSnapshot()
    assert.deepEqual(fixture.assertConsistent(), createRange(revision))
    const addedRecords = fixture.listAuditRecords().slice(priorRevision)
    assert(addedRecords.length <= 1, `one mutation produced several audit records: ${addedRecords}`)
    if (acknowledged === 'completed') assert.deepEqual(addedRecords, [`committed ${priorRevision + 1}`])
    if (acknowledged === 'rolled-back') assert.deepEqual(addedRecords, [`aborted ${priorRevision}`])
    if (secondCrash.injectedAt && addedRecords.length > 0) reached(revision > priorRevision ? 'committed' : 'aborted')
  },
})
