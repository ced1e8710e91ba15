import assert from 'node:assert/strict'
import type { MintV2Request } from '../../src/protocol/mint.ts'
import { buildMintRequest, scenario } from '../../world/index.ts'

// The type annotation makes a new `MintV2Request` field a compile error until it is added here.
const CHANGED_FIELDS: Omit<MintV2Request, 'mint_attempt_id'> = {
  dispatch_id: 'dispatch-2',
  principal_kind: 'loop',
  principal_id: 'planner',
  spawn_id: 'spawn-2',
  session_id: 'session-2',
  issue_number: 2,
  pr_number: 2,
  repo: 'Acme/Project-X',
  repo_slug: 'acme-other',
  repo_class: 'personal',
  capture_bodies: true,
  ttl_seconds: 61,
  worker_role: 'planner',
  request_face: 'one-shot',
  requirement_kind: 'concrete_model',
  requirement_value: 'high-reasoning',
  requested_model: 'opus',
  effective_model: 'glm-5.3',
  route_decision_id: 'dec_2',
  policy_id: 'other',
  policy_revision: 2,
  snapshot_hash: 'sha256:02',
}

export default scenario({
  guarantee:
    'Reusing a mint_attempt_id with any field changed returns 409, even concurrently, and leaves the first decision intact.',
  adr: ['0141 D3'],
  proves: ['changed-attempt-is-409'],
  seeds: 5,
  stores: ['file', 'postgres'],
  async run({ gateway, race }) {
    const original = buildMintRequest('att-1', { repo_class: 'hydraflow' })
    const first = await gateway.mint(original)

    for (const [field, value] of Object.entries(CHANGED_FIELDS)) {
      const { status, json } = await gateway.control('POST', '/control/v2/keys', { ...original, [field]: value })
      assert.deepEqual([field, status, json.code], [field, 409, 'mint-attempt-conflict'])
    }
    const concurrentResponses = await race(2, (index) =>
      gateway.control('POST', '/control/v2/keys', buildMintRequest('att-2', { ttl_seconds: 60 + index })),
    )

    assert.deepEqual(concurrentResponses.map(({ status }) => status).sort(), [200, 409])
    assert.deepEqual((await gateway.mint(original)).decision, first.decision)
    assert.equal((await gateway.leases()).length, 2)
  },
})
