import assert from 'node:assert/strict'
import { buildPinPolicy, scenario } from '../../world/index.ts'
import { chooseWorkspaceFixture } from './_fixture.ts'

export default scenario({
  guarantee: 'A factory that has just verified the audit log still detects a one-character change in any record.',
  adr: ['0140 D5'],
  proves: ['tampering-is-detected'],
  seeds: 2,
  async run({ factory, choose }) {
    const fixture = chooseWorkspaceFixture({ factory, choose })
    const { files, paths } = fixture
    const fetchAuditLog = async () => (await factory.api(fixture.getRoutePath('/audit'))).json
    for (const model of ['glm-1', 'glm-2', 'glm-3']) await factory.save(buildPinPolicy('main', model), fixture.repo)
    assert.equal((await fetchAuditLog()).verified, true)

    const validAuditText = files.read(paths.audit) ?? ''
    const seq = choose.each('record', [0, 1, 2])
    // The second pattern matches the `recorded_at` outside the payload, which no hash covers.
    const [pattern, replacement] = choose.each('field', [
      [/"actor":"o/, '"actor":"0'],
      [/2(?=[^"]*","schema_version":1,"seq")/, '1'],
    ])
    const lines = validAuditText.split('\n')
    files.write(paths.audit, lines.with(seq, lines[seq]?.replace(pattern, replacement) ?? '').join('\n'))

    const disableMutation = { kind: 'disable', expected_revision: 3, policy_id: 'main' }
    assert.equal((await factory.mutate(disableMutation, fixture.repo)).json.code, 'audit-chain-broken')
    const { verified, broken_at_seq, records } = await fetchAuditLog()
    assert.deepEqual([verified, broken_at_seq, records.length], [false, seq, 2])

    files.write(paths.audit, validAuditText)
    assert.equal((await factory.mutate(disableMutation, fixture.repo)).status, 200)
  },
})
