import assert from 'node:assert/strict'
import { buildPinPolicy, scenario } from '../../world/index.ts'
import { CORRUPTIONS, corruptWorkspace } from './_corruption.ts'
import { chooseWorkspaceFixture, getMainPolicyModel, getTypedKeys } from './_fixture.ts'

const MUTATIONS_OF_EACH_KIND = [
  { kind: 'create', policy: buildPinPolicy('other', 'glm-9', { roles: ['planner'] }) },
  { kind: 'update', policy: buildPinPolicy('main', 'glm-9') },
  { kind: 'disable', policy_id: 'main' },
  { kind: 'rollback', target_revision: 0 },
]

export default scenario({
  guarantee:
    'Reads and writes report every kind of workspace corruption, no write overwrites it, and repair restores a valid state.',
  adr: ['0140 D3', '0140 D4', '0140 D5'],
  proves: [
    'corrupt-snapshot-refuses-write',
    'broken-chain-refuses-writes',
    'tampering-is-detected',
    'unreadable-journal-wedges',
  ],
  seeds: 2,
  async run({ factory, choose }) {
    const fixture = chooseWorkspaceFixture({ factory, choose })
    const corruption = corruptWorkspace(fixture, choose.each('damage', getTypedKeys(CORRUPTIONS)))
    const filesBefore = fixture.readAllFiles()
    const isSpawnHeld = corruption.code === 'snapshot-corrupt'

    const { state, revision, ...policiesResponse } = (await factory.api(fixture.getRoutePath())).json
    assert.equal(policiesResponse.problems[0].code, corruption.code)
    assert.equal(state, isSpawnHeld ? 'corrupt' : 'ok')
    const { verified, broken_at_seq, problems } = (await factory.api(fixture.getRoutePath('/audit'))).json
    assert.deepEqual(
      [verified, broken_at_seq],
      [corruption.code !== 'audit-chain-broken', corruption.brokenAtSeq ?? null],
    )
    assert.equal(problems[0].code, corruption.code)
    for (const mutation of MUTATIONS_OF_EACH_KIND) {
      const body = { ...mutation, expected_revision: revision }
      const { status, json } = await factory.mutate(body, fixture.repo)
      assert.deepEqual([status, json.code], [409, corruption.code])
      const preview = (await factory.api(`${fixture.getRoutePath('/preview')}&brief=1`, { body })).json
      assert.deepEqual([preview.writable, preview.rejection], [false, corruption.code])
    }
    const dryRunResult = await fixture.withWorkspace((workspace) =>
      workspace.repair({ actor: 'alice', adopt: corruption.adopt, dryRun: true }),
    )
    assert.deepEqual(fixture.readAllFiles(), filesBefore)

    await factory.arm()
    if (isSpawnHeld) await assert.rejects(factory.spawn(), { outcome: 'held', reason: 'snapshot-unavailable' })
    else assert.equal((await factory.spawn()).route.policyId, 'main')

    const repairResult = await fixture.runRepair(corruption.adopt)
    assert.deepEqual(repairResult.mend, dryRunResult.mend)
    assert.equal(repairResult.problems[0]?.code, corruption.code)
    assert(fixture.readSnapshot().revision > corruption.highestRevision, 'the repair reused a revision number')
    assert.equal(getMainPolicyModel(fixture.readSnapshot()), corruption.expectedModel)
    assert(corruption.hasBackup(), 'the repair kept no backup of the corrupt file')
    assert.equal((await fixture.runRepair()).mend, null)

    // The running factory needs no restart.
    assert.equal((await factory.spawn()).route.model, corruption.expectedModel)
    await factory.save(buildPinPolicy('main', 'glm-9'), fixture.repo)
    assert.equal((await factory.api(fixture.getRoutePath('/audit'))).json.verified, true)
    fixture.assertConsistent()
  },
})
