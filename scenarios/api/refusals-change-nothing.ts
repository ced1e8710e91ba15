import assert from 'node:assert/strict'
import { buildPinPolicy, scenario } from '../../world/index.ts'
import { createWorkspaceFixture, FAKE_GITHUB_TOKEN, matchDiskOperation } from '../workspace/_fixture.ts'
import { formatOutcome, POLICIES_PATH } from './_support.ts'

const buildCreateMutation = (policy: object) => ({ kind: 'create', policy })
const outOfScopePolicy = buildPinPolicy('wide', `glm-${FAKE_GITHUB_TOKEN}`, { repo_ids: [] })

const REJECTED_MUTATIONS: Array<[expectedOutcome: string, mutation: object]> = [
  ['409 stale-revision', { ...buildCreateMutation(outOfScopePolicy), expected_revision: 0 }],
  ['422 out-of-scope', buildCreateMutation(outOfScopePolicy)],
  ['409 policy-already-exists', buildCreateMutation(buildPinPolicy('main', 'glm-2'))],
  ['404 policy-not-found', { kind: 'update', policy: buildPinPolicy('absent', 'glm-2') }],
  ['404 policy-not-found', { kind: 'disable', policy_id: 'absent' }],
  ['422 unknown-revision', { kind: 'rollback', target_revision: 2 }],
  ['422 malformed-mutation', { kind: 'update' }],
  // This policy also conflicts with `main`, but a policy is validated before the policy set.
  ['422 credential-shaped-value', buildCreateMutation(buildPinPolicy('rival', `glm-${FAKE_GITHUB_TOKEN}`))],
  ['422 validation-failed', buildCreateMutation(buildPinPolicy('rival', 'glm-2'))],
]

export default scenario({
  guarantee:
    "Mutation checks run in a fixed order, a preview returns the write's result, and previews and rejections write nothing.",
  adr: ['0140 D3'],
  proves: [
    'mutation-check-order',
    'existence-is-checked',
    'whole-set-validated',
    'refused-edit-byte-identical',
    'refused-edit-not-audited',
    'previews-write-nothing',
  ],
  seeds: 1,
  async run({ factory }) {
    const fixture = createWorkspaceFixture(factory)
    const { files, paths } = fixture
    const fetchPreview = async (body: object) => (await factory.api(`${POLICIES_PATH}/preview?brief=1`, { body })).json

    const initialFiles = files.readAll()
    const firstPreview = await fetchPreview({
      ...buildCreateMutation(buildPinPolicy('rival', 'glm-2')),
      expected_revision: 0,
    })
    assert.deepEqual(
      [firstPreview.writable, firstPreview.cells.length, firstPreview.changes[0].after.id],
      [true, 14, 'rival'],
    )
    assert.deepEqual(files.readAll(), initialFiles)

    async function assertRejected(expectedOutcome: string, mutation: object) {
      const body = { expected_revision: 1, ...mutation }
      const filesBefore = fixture.readAllFiles()
      const { writable, refusal: rejection } = await fetchPreview(body)
      const response = await factory.mutate(body)
      assert.equal(formatOutcome(response), expectedOutcome)
      assert.deepEqual([writable, rejection], [false, response.json])
      assert.deepEqual(fixture.readAllFiles(), filesBefore)
    }
    await factory.save(buildPinPolicy('main', 'glm-1'))
    for (const [expectedOutcome, mutation] of REJECTED_MUTATIONS) await assertRejected(expectedOutcome, mutation)

    // Recovery runs before the checks, even for a mutation that is then rejected.
    const auditWriteFault = factory.host.faults.fail(matchDiskOperation('write', 'policy-audit.jsonl'))
    const disableMutation = { kind: 'disable', expected_revision: 1, policy_id: 'main' }
    assert.equal(formatOutcome(await factory.mutate(disableMutation)), '503 storage-unavailable')
    auditWriteFault.stop()
    assert.equal(formatOutcome(await factory.mutate(disableMutation)), '409 stale-revision')
    assert.deepEqual(fixture.assertConsistent(), [1, 2])

    // Each additional corruption takes precedence over the previous ones.
    files.append(paths.audit, '{}\n')
    await assertRejected('409 audit-chain-broken', buildCreateMutation(outOfScopePolicy))
    files.remove(paths.snapshot)
    await assertRejected('409 snapshot-corrupt', buildCreateMutation(outOfScopePolicy))
    files.write(paths.journal, '[]')
    await assertRejected('409 journal-unreadable', buildCreateMutation(outOfScopePolicy))
  },
})
