import assert from 'node:assert/strict'
import { buildPinPolicy, REPO, scenario } from '../../world/index.ts'
import { createWorkspaceFixture, POLICIES_PATH } from './_fixture.ts'

const buildInheritedPolicies = (model: string) => [
  buildPinPolicy('by-class', model, { repo_ids: [], repo_classes: ['client'] }),
  buildPinPolicy('global', model, { repo_ids: [] }),
  buildPinPolicy('safety', model, { roles: ['reviewer'] }, { system_safety: true }),
  buildPinPolicy('shared', model, { repo_ids: [REPO, 'acme/other'], roles: ['planner'] }),
]

export default scenario({
  guarantee:
    'Class, global, shared and safety policies are added by adoption; no mutation or rollback over HTTP changes them.',
  adr: ['0140 D5', '0140 D6', '0140 NG'],
  proves: ['inherited-is-read-only', 'rollback-keeps-inherited', 'no-host-admin-writes'],
  seeds: 1,
  async run({ factory }) {
    const fixture = createWorkspaceFixture(factory)
    const adoptSnapshot = async (model: string) => {
      fixture.files.write(
        fixture.paths.snapshot,
        JSON.stringify({ policies: [buildPinPolicy('main', model), ...buildInheritedPolicies(model)] }),
      )
      await fixture.runRepair(true)
    }
    await fixture.createRevisions(1)
    await adoptSnapshot('glm-2')
    const target_revision = fixture.readSnapshot().revision
    await adoptSnapshot('glm-3')
    const { revision: expected_revision, policies, editable_policy_ids } = (await factory.api(POLICIES_PATH)).json
    assert.equal(policies.length, 5)
    assert.deepEqual(editable_policy_ids, ['main'])

    for (const policy of buildInheritedPolicies('glm-9')) {
      for (const mutation of [
        { kind: 'create', policy: { ...policy, id: 'new' } },
        { kind: 'update', policy },
        { kind: 'update', policy: { ...policy, id: 'main' } },
        { kind: 'apply', policies: [buildPinPolicy(policy.id, 'glm-9')] },
        { kind: 'disable', policy_id: policy.id },
      ]) {
        const { status, json } = await factory.mutate({ ...mutation, expected_revision })
        assert.deepEqual([status, json.code], [422, 'out-of-scope'])
      }
    }

    const inheritedPolicies = policies.filter(({ id }: { id: string }) => id !== 'main')
    const rollbackResult = (await factory.mutate({ kind: 'rollback', expected_revision, target_revision })).json
    assert.deepEqual(rollbackResult.diff, { added: [], removed: [], changed: ['main'] })
    const rollbackToZeroResponse = await factory.mutate({
      kind: 'rollback',
      expected_revision: rollbackResult.revision,
      target_revision: 0,
    })
    assert.deepEqual(rollbackToZeroResponse.json.policies, inheritedPolicies)
  },
})
