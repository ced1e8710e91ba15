import assert from 'node:assert/strict'
import { explain } from '../../src/factory/policy/resolve.ts'
import { openWorkspace } from '../../src/factory/workspace/workspace.ts'
import { buildPinPolicy, DATA_ROOT, REPO, scenario } from '../../world/index.ts'
import { getLastItem, pauseAgents } from '../spawn/_support.ts'

export default scenario({
  guarantee: 'A policy edit affects only later spawns, and every past decision can be recomputed from the audit log.',
  adr: ['0141 D4', '0140 D5'],
  proves: ['binding-is-immutable', 'old-decisions-replay'],
  seeds: 3,
  async run(world) {
    const { factory, gateway, upstream, agents } = world
    await factory.arm()
    await factory.spawn()
    await factory.save(buildPinPolicy('rule', 'glm-5.3'))
    const { paused, resumeAgents } = pauseAgents(world)
    const pendingSpawn = factory.spawn()
    await paused

    await factory.save(buildPinPolicy('rule', 'claude-haiku-5-5'))
    const { effective_model, policy_revision } = getLastItem(await gateway.leases())
    assert.deepEqual([effective_model, policy_revision], ['glm-5.3', 1])
    assert.equal((await getLastItem(agents.launched).sendRequest({ model: 'claude-haiku-5-5' }))?.status, 409)
    resumeAgents()
    assert.deepEqual((await pendingSpawn).receipt?.refusals, { 'model-not-bound': 1 })
    await factory.spawn()
    const expectedModels = ['claude-opus-5-6', 'glm-5.3', 'glm-5.3', 'claude-haiku-5-5', 'claude-haiku-5-5']
    assert.deepEqual(
      upstream.requests.map(({ model }) => model),
      expectedModels,
    )

    await factory.mutate({ kind: 'rollback', target_revision: 0, expected_revision: 2 })
    const decisions = factory.shadow().map(({ proposed }) => proposed)
    assert.deepEqual(
      decisions.map((decision) => decision.policy_revision),
      [0, 1, 2],
    )
    for (const decision of decisions) {
      const policySet = await factory.host.run((ports) =>
        openWorkspace({ ports, dataRoot: DATA_ROOT, repo: REPO }).getPolicySetAtRevision(decision.policy_revision),
      )
      assert(policySet)
      assert.deepEqual(explain(decision.explanation.context, policySet, decision.snapshot_state), decision)
    }
  },
})
