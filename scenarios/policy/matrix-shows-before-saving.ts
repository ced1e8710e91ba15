import assert from 'node:assert/strict'
import type { PreviewResponse } from '../../src/factory/api/wire.ts'
import { REPO, scenario } from '../../world/index.ts'

const buildRequirementQuery = (columnCount: number) =>
  Array.from({ length: columnCount }, (_, index) => `requirement=concrete_model:model-${index}`).join('&')

export default scenario({
  guarantee: 'The preview matrix shows an unsatisfiable provider lock as held, regardless of role_providers.',
  adr: ['0140 D8'],
  proves: [
    'bare-lock-shows-held',
    'unclaimed-cell-is-unmanaged',
    'matrix-defaults-to-balanced',
    'matrix-covers-all-axes',
    'matrix-requirements-bounded',
  ],
  seeds: 2,
  async run({ factory }) {
    factory.configure({ role_providers: { reviewer: 'zai' } })
    const match = { repo_ids: [REPO], roles: ['planner'] }
    const policy = { id: 'lock', match, action: { provider_lock: 'zai-harness' } }
    const body = { kind: 'create', expected_revision: 0, policy }

    const { after }: PreviewResponse = (await factory.api('/api/gateway/policies/preview', { body })).json

    assert.equal(after.cells.length, 14)
    for (const { role, requirement, state, reason, account_id } of after.cells) {
      assert.deepEqual([requirement.value, account_id], ['balanced', null])
      assert.deepEqual(
        [state, reason],
        role === 'planner' ? ['held', 'capability-unmapped'] : ['unmanaged', 'no-legacy-route'],
      )
    }
    assert.equal(
      (await factory.api(`/api/gateway/policies/effective?${buildRequirementQuery(8)}`)).json.cells.length,
      14 * 8,
    )
    assert.equal((await factory.api(`/api/gateway/policies/effective?${buildRequirementQuery(9)}`)).status, 422)
  },
})
