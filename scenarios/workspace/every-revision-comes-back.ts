import assert from 'node:assert/strict'
import { explain } from '../../src/factory/policy/resolve.ts'
import { buildPinPolicy, scenario } from '../../world/index.ts'
import { createRange, createWorkspaceFixture } from './_fixture.ts'

const EXPECTED_FILE_NAMES = ['policies.json', 'policy-audit.jsonl', 'policy-mutation.lock']

export default scenario({
  guarantee: 'The audit log alone is enough to restore any revision as a new one and to recompute a past decision.',
  adr: ['0140 D5'],
  proves: [
    'record-holds-whole-set',
    'rollback-needs-only-chain',
    'rollback-to-zero',
    'rollback-moves-forward',
    'every-revision-restorable',
    'old-decisions-replay',
    'history-never-pruned',
    'policy-toggles-through-api',
  ],
  seeds: 4,
  async run({ factory, choose }) {
    const fixture = createWorkspaceFixture(factory)
    const policiesByRevision = [[]]
    let auditText = ''
    async function commitMutation(mutation: object) {
      const { json } = await factory.mutate({ ...mutation, expected_revision: policiesByRevision.length - 1 })
      assert.equal(json.revision, policiesByRevision.length, json.detail)
      policiesByRevision.push(json.policies)
      assert.deepEqual(factory.audit().at(-1).policies, fixture.readSnapshot().policies)
      assert(fixture.files.read(fixture.paths.audit)?.startsWith(auditText), 'an earlier record changed')
      auditText = fixture.files.read(fixture.paths.audit) ?? ''
      return json.policies
    }

    await commitMutation({ kind: 'create', policy: buildPinPolicy('main', 'glm-1') })
    await commitMutation({ kind: 'create', policy: buildPinPolicy('planner', 'glm-2', { roles: ['planner'] }) })
    assert.equal((await commitMutation({ kind: 'disable', policy_id: 'main' }))[0].enabled, false)
    assert.equal((await commitMutation({ kind: 'update', policy: buildPinPolicy('main', 'glm-4') }))[0].enabled, true)
    assert.deepEqual(fixture.files.list(fixture.paths.directory).sort(), EXPECTED_FILE_NAMES)
    await factory.spawn()

    for (const targetRevision of [...createRange(4), 0, choose.between('a rollback as the target', 5, 9)]) {
      if (choose.chance('restart', 0.2)) await factory.start()
      assert.deepEqual(
        await commitMutation({ kind: 'rollback', target_revision: targetRevision }),
        policiesByRevision[targetRevision],
      )
    }

    const [{ proposed }] = factory.shadow()
    const decisionPolicySet = await fixture.withWorkspace((workspace) =>
      workspace.getPolicySetAtRevision(proposed.policy_revision),
    )
    assert(decisionPolicySet && proposed.effective_model === 'glm-4')
    assert.deepEqual(explain(proposed.explanation.context, decisionPolicySet, 'ok'), proposed)
  },
})
