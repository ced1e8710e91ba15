import assert from 'node:assert/strict'
import { computeTaggedHash, toCanonicalJson } from '../../src/protocol/canonical.ts'
import { buildPinPolicy, scenario } from '../../world/index.ts'
import { createWorkspaceFixture, FAKE_GITHUB_TOKEN, POLICIES_PATH } from './_fixture.ts'

export default scenario({
  guarantee:
    'A secret in a manually saved policy blocks no mutation, is redacted in the audit log and responses, and cannot be restored.',
  adr: ['0140 D7'],
  proves: ['old-bad-row-does-not-wedge', 'audit-is-redacted'],
  seeds: 1,
  async run({ factory }) {
    const fixture = createWorkspaceFixture(factory)
    fixture.overwriteSnapshot(1, [buildPinPolicy('leaky', `glm-${FAKE_GITHUB_TOKEN}`)])
    const repairAction = (await fixture.runRepair(true)).mend
    assert.equal(repairAction?.revision, 2)

    const createMutation = {
      kind: 'create',
      expected_revision: 2,
      policy: buildPinPolicy('other', 'glm-1', { roles: ['planner'] }),
    }
    const responses = [
      await factory.api(POLICIES_PATH),
      await factory.api(`${POLICIES_PATH}/effective`),
      await factory.api('/api/gateway/canary/blast-radius'),
      await factory.api(`${POLICIES_PATH}/preview`, { body: createMutation }),
      await factory.mutate(createMutation),
      await factory.mutate({ kind: 'disable', expected_revision: 3, policy_id: 'leaky' }),
      await factory.api(`${POLICIES_PATH}/audit`),
    ]
    for (const { status, text } of responses) {
      assert.equal(status, 200, text)
      assert(!text.includes(FAKE_GITHUB_TOKEN) && text.includes('[REDACTED:github-token]'))
    }
    assert(!JSON.stringify(repairAction).includes(FAKE_GITHUB_TOKEN))
    assert(
      fixture.files.read(fixture.paths.snapshot)?.includes(FAKE_GITHUB_TOKEN),
      'the snapshot must be stored unredacted',
    )
    assert(!fixture.files.read(fixture.paths.audit)?.includes(FAKE_GITHUB_TOKEN))

    assert.equal(await factory.save(buildPinPolicy('leaky', 'glm-5')), 5)
    const { status, json } = await factory.mutate({ kind: 'rollback', expected_revision: 5, target_revision: 3 })
    assert.deepEqual([status, json.code], [422, 'credential-shaped-value'])
    fixture.assertConsistent()

    // HydraFlow uses different redaction patterns, so its audit records can contain an unredacted secret.
    const { recorded_at, ...lastPayload } = factory.audit().at(-1)
    const payloads = [
      { ...lastPayload, new_revision: 4, policies: [buildPinPolicy('leaky', `glm-${FAKE_GITHUB_TOKEN}`)] },
      lastPayload,
    ]
    let prev_hash = `sha256:${'0'.repeat(64)}`
    const lines = payloads.map((payload, seq) => {
      const link = { seq, prev_hash, payload_hash: computeTaggedHash(toCanonicalJson(payload)) }
      prev_hash = computeTaggedHash(Object.values(link).join('|'))
      return `${toCanonicalJson({ ...link, record_hash: prev_hash, payload, recorded_at, schema_version: 1 })}\n`
    })
    fixture.files.write(fixture.paths.audit, lines.join(''))
    const auditResponse = await factory.api(`${POLICIES_PATH}/audit`)
    assert(auditResponse.json.verified && !auditResponse.text.includes(FAKE_GITHUB_TOKEN))
    const rollbackResponse = await factory.mutate({ kind: 'rollback', expected_revision: 5, target_revision: 4 })
    assert.equal(rollbackResponse.json.code, 'credential-shaped-value')
  },
})
