import assert from 'node:assert/strict'
import { mutationSchema } from '../../src/factory/workspace/mutation.ts'
import { openWorkspace } from '../../src/factory/workspace/workspace.ts'
import { buildPinPolicy, catchCrash, DATA_ROOT, scenario } from '../../world/index.ts'
import { chooseWorkspaceFixture, getTypedKeys, matchDiskOperation, type WorkspaceFixture } from './_fixture.ts'

const UPDATE = mutationSchema.parse({ kind: 'update', expected_revision: 1, policy: buildPinPolicy('main', 'glm-2') })
const BEFORE_REPLACE = matchDiskOperation('rename', 'policies.json')
const BEFORE_APPEND = matchDiskOperation('write', 'policy-audit.jsonl')

/** Applies `UPDATE` and crashes at `crashPoint`. The clock is frozen, so every attempt has the same mutation id. */
async function crashDuringUpdate(fixture: WorkspaceFixture, crashPoint: typeof BEFORE_APPEND): Promise<void> {
  fixture.host.faults.crashAt(crashPoint)
  const pendingUpdate = fixture.host.run((ports) => {
    const frozenClockPorts = { ...ports, clock: { ...ports.clock, nowMs: () => 0 } }
    return openWorkspace({ ports: frozenClockPorts, dataRoot: DATA_ROOT, repo: fixture.repo }).apply(UPDATE, 'alice')
  })
  assert.equal(await catchCrash(pendingUpdate), null)
}

async function assertRecoveryOutcome(fixture: WorkspaceFixture, outcome: string, ...records: string[]): Promise<void> {
  assert.equal(await fixture.runRecovery(), outcome)
  assert.deepEqual(fixture.listAuditRecords(), ['committed 1', ...records])
}

async function assertTransactionStaysOpen(fixture: WorkspaceFixture, code: string): Promise<void> {
  const filesBefore = fixture.readAllFiles()
  assert.equal(await fixture.runRecovery(), 'still-open')
  assert.equal(Reflect.get(await fixture.applyMutation(UPDATE, 1), 'code'), code)
  assert.deepEqual(fixture.readAllFiles(), filesBefore)
}

const CASES: Record<string, (fixture: WorkspaceFixture) => Promise<void>> = {
  async 'the revision matches and the hash does not'(fixture) {
    await crashDuringUpdate(fixture, BEFORE_REPLACE)
    fixture.overwriteSnapshot(2, [buildPinPolicy('main', 'glm-7')])
    await assertRecoveryOutcome(fixture, 'rolled-back', 'aborted 2')
  },
  async 'the hash matches and the revision does not'(fixture) {
    await crashDuringUpdate(fixture, BEFORE_REPLACE)
    fixture.overwriteSnapshot(5, [buildPinPolicy('main', 'glm-2')])
    await assertRecoveryOutcome(fixture, 'rolled-back', 'aborted 5')
  },
  async 'an aborted edit and its retry share an id'(fixture) {
    await crashDuringUpdate(fixture, BEFORE_REPLACE)
    await fixture.runRecovery()
    await crashDuringUpdate(fixture, BEFORE_APPEND)
    await assertRecoveryOutcome(fixture, 'completed', 'aborted 1', 'committed 2')
    const [, aborted, committed] = fixture.files.readRows(fixture.paths.audit)
    assert.equal(aborted.payload.mutation_id, committed.payload.mutation_id)
  },
  async 'the retry is aborted too'(fixture) {
    await crashDuringUpdate(fixture, BEFORE_REPLACE)
    await fixture.runRecovery()
    await crashDuringUpdate(fixture, BEFORE_REPLACE)
    await assertRecoveryOutcome(fixture, 'rolled-back', 'aborted 1')
  },
  async 'the record is unfinished'(fixture) {
    await crashDuringUpdate(fixture, BEFORE_APPEND)
    fixture.files.append(fixture.paths.audit, '{"payload":{"actor":"ali')
    await assertRecoveryOutcome(fixture, 'completed', 'committed 2')
  },
  async 'a power cut kept only the end of the record'(fixture) {
    await crashDuringUpdate(fixture, BEFORE_APPEND)
    fixture.files.append(fixture.paths.audit, `${'\0'.repeat(512)}"seq":1}\n`)
    await assertRecoveryOutcome(fixture, 'completed', 'committed 2')
  },
  async 'the snapshot is unreadable, and later is not'(fixture) {
    await crashDuringUpdate(fixture, BEFORE_APPEND)
    const appliedSnapshot = fixture.files.read(fixture.paths.snapshot) ?? ''
    fixture.files.write(fixture.paths.snapshot, '{"revision": 2}')
    await assertTransactionStaysOpen(fixture, 'snapshot-corrupt')
    fixture.files.write(fixture.paths.snapshot, appliedSnapshot)
    await assertRecoveryOutcome(fixture, 'completed', 'committed 2')
  },
  async 'the unfinished line is an earlier record'(fixture) {
    await crashDuringUpdate(fixture, BEFORE_APPEND)
    fixture.files.write(fixture.paths.audit, fixture.files.read(fixture.paths.audit)?.slice(0, -9) ?? '')
    await assertTransactionStaysOpen(fixture, 'audit-chain-broken')
    // The snapshot was already replaced, so the repair keeps the mutation.
    assert.deepEqual((await fixture.runRepair()).mend?.changes, [])
    assert.deepEqual(fixture.assertConsistent(), [3])
  },
}

export default scenario({
  guarantee:
    "Recovery completes a mutation only if the snapshot's revision and hash match, and leaves an undecidable transaction open.",
  adr: ['0140 D4'],
  proves: ['landed-needs-revision-and-hash', 'abort-recorded-once'],
  seeds: 2,
  async run({ factory, choose }) {
    const fixture = chooseWorkspaceFixture({ factory, choose })
    await fixture.createRevisions(1)
    await CASES[choose.each('case', getTypedKeys(CASES))]?.(fixture)
  },
})
