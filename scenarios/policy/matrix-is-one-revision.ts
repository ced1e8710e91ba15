import assert from 'node:assert/strict'
import type { Matrix } from '../../src/factory/policy/matrix.ts'
import { buildPinPolicy, scenario } from '../../world/index.ts'

const SAVE_COUNT = 4

export default scenario({
  guarantee: 'A matrix that is read during concurrent saves has the same revision in every cell.',
  adr: ['0140 D8'],
  proves: ['matrix-is-one-revision'],
  sometimes: ['read during a transaction'],
  seeds: 5,
  async run({ factory, reached }) {
    await factory.save(buildPinPolicy('all', 'glm-1'))
    const observedRevisions = new Set<number>()
    const pollMatrix = async () => {
      while (!observedRevisions.has(SAVE_COUNT)) {
        const { policy_revision, cells }: Matrix = (await factory.api('/api/gateway/policies/effective')).json
        if (factory.host.files.exists(factory.getPaths().journal)) reached('read during a transaction')
        observedRevisions.add(policy_revision)
        assert.deepEqual(
          cells.map((cell) => [cell.policy_revision, cell.effective_model]),
          Array(14).fill([policy_revision, `glm-${policy_revision}`]),
        )
      }
    }
    const saveRevisions = async () => {
      for (let revision = 2; revision <= SAVE_COUNT; revision++)
        await factory.save(buildPinPolicy('all', `glm-${revision}`))
    }

    await Promise.all([pollMatrix(), saveRevisions()])
  },
})
