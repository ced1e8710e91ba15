import assert from 'node:assert/strict'
import { buildPinPolicy, DATA_ROOT, readFixture, readFixtureDirectory, scenario } from '../../world/index.ts'
import { createWorkspaceFixture, POLICIES_PATH } from './_fixture.ts'

const EXPECTED = JSON.parse(readFixture('vectors/data-root/expected.json'))
const DATA_ROOT_FIXTURES = {
  clean: readFixtureDirectory('vectors/data-root/clean'),
  'mid-transaction': readFixtureDirectory('vectors/data-root/mid-transaction'),
}

export default scenario({
  guarantee: 'Data roots written by HydraFlow open, recover at startup, and accept further mutations and rollbacks.',
  adr: ['0140 D4', '0140 D5'],
  seeds: 1,
  async run({ factory, choose }) {
    const fixture = createWorkspaceFixture(factory)
    const name = choose.each('data root', ['clean', 'mid-transaction'])
    fixture.files.writeAll(DATA_ROOT, DATA_ROOT_FIXTURES[name])
    const originalSnapshot = fixture.files.read(fixture.paths.snapshot)
    const expected = EXPECTED[name].after_recovery ?? EXPECTED[name]

    const policySet = (await factory.api(POLICIES_PATH)).json
    const policy_ids = policySet.policies.map(({ id }: { id: string }) => id)
    const actual = { ...(await factory.api(`${POLICIES_PATH}/audit`)).json, ...policySet, policy_ids }
    for (const key of [
      'state',
      'revision',
      'content_hash',
      'policy_ids',
      'editable_policy_ids',
      'verified',
      'record_count',
    ])
      assert.deepEqual(actual[key], expected[key], key)
    // The record that recovery appends has more fields than HydraFlow's, so its hash differs.
    if (name === 'clean') assert.equal(actual.head_record_hash, expected.head_record_hash)

    const expected_revision = await factory.save(buildPinPolicy('new', 'glm-9', {}, { priority: 9 }))
    const rollbackResponse = await factory.mutate({
      kind: 'rollback',
      expected_revision,
      target_revision: policySet.revision,
    })
    assert.equal(rollbackResponse.json.content_hash, expected.content_hash)
    const expectedSnapshot = originalSnapshot?.replace(
      `"revision": ${policySet.revision}`,
      `"revision": ${rollbackResponse.json.revision}`,
    )
    assert.equal(
      fixture.files.read(fixture.paths.snapshot),
      expectedSnapshot,
      'the snapshot format differs from that of HydraFlow',
    )
    fixture.assertConsistent()
  },
})
