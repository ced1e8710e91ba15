import assert from 'node:assert/strict'
import { formatRequirement } from '../../src/factory/policy/format.ts'
import { buildPinPolicy, scenario } from '../../world/index.ts'
import { buildViewSearch, openTab } from './_tab.ts'

const HAIKU = { kind: 'concrete_model', value: 'haiku' } as const

export default scenario({
  guarantee: 'For every kind of edit to a policy that names a model, the preview shows the routes of that model.',
  adr: ['0140 D8', '0140 D9'],
  seeds: 3,
  async run(world) {
    const action = { requirement_map: [{ requirement: HAIKU, effective_model: 'glm-5.3' }] }
    const policy = buildPinPolicy(
      'haiku-on-glm',
      'glm-5.3',
      { roles: ['explorer'], model_requirements: [HAIKU] },
      { action },
    )
    await world.factory.save(policy)
    const kind = world.choose.each('edit', ['disable', 'rollback', 'update'])
    const tab = await openTab(world, buildViewSearch(kind === 'rollback' ? 'audit' : 'policies'))
    const editor = kind === 'rollback' ? tab.rollback : tab.editor
    await tab.waitUntilLoaded()

    if (kind === 'update') await tab.editPolicy(policy.id, { enabled: false })
    else editor.open(kind === 'disable' ? { kind, id: policy.id } : { kind: 'rollback', target: 0 })
    await tab.waitForPreview(editor)

    const { result } = tab.getEdit(editor).preview ?? {}
    assert.deepEqual(
      result?.ok &&
        result.data.moves.map(
          (move) => `${move.principal}|${move.request_face}|${formatRequirement(move.requirement)}`,
        ),
      ['explorer|agentic|concrete_model:haiku', 'explorer|one-shot|concrete_model:haiku'],
    )
  },
})
