import assert from 'node:assert/strict'
import { buildPinPolicy, scenario } from '../../world/index.ts'

const BALANCED = [{ kind: 'capability', value: 'balanced' }]

export default scenario({
  guarantee:
    'A spawn uses the most specific enabled policy that matches it exactly, and an equal-precedence conflict cannot be saved.',
  adr: ['0140 D3', '0140 NG'],
  proves: ['no-glob-matching'],
  seeds: 2,
  async run({ factory, upstream }) {
    await factory.arm()
    const spawnAndGetModel = async (role: string) => {
      await factory.spawn({ role })
      return upstream.requests.at(-1)?.model
    }
    await factory.save(buildPinPolicy('a-low', 'glm-low'))
    await factory.save(buildPinPolicy('b-high', 'glm-high', {}, { priority: 9000 }))
    await factory.save(buildPinPolicy('c-role', 'glm-role', { roles: ['planner', 'reviewer'] }, { priority: 5 }))
    await factory.save(buildPinPolicy('d-exact', 'glm-exact', { roles: ['planner'], model_requirements: BALANCED }))
    await factory.save(buildPinPolicy('e-named', 'glm-named', { principal_ids: ['Triage ', '*', 'debug'] }))
    await factory.save(buildPinPolicy('f-off', 'glm-off', { roles: ['debugger'] }, { enabled: false }))

    assert.equal(await spawnAndGetModel('planner'), 'glm-exact')
    assert.equal(await spawnAndGetModel('reviewer'), 'glm-role')
    assert.equal(await spawnAndGetModel('triage'), 'glm-named')
    assert.equal(await spawnAndGetModel('debugger'), 'glm-high')

    const conflictingPolicy = buildPinPolicy('g-rival', 'glm-rival', { principal_ids: ['triage'] })
    const response = await factory.mutate({ kind: 'create', expected_revision: 6, policy: conflictingPolicy })
    assert.deepEqual(response.json.issues, [
      { code: 'equal-precedence-conflict', policy_id: 'e-named', detail: 'g-rival' },
    ])
  },
})
