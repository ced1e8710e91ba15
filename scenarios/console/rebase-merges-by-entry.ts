import assert from 'node:assert/strict'
import type { Mapping } from '../../src/console/state/draft.ts'
import type { EditBase } from '../../src/console/state/edit.ts'
import { planRebase } from '../../src/console/state/rebase.ts'
import { buildPinPolicy, scenario } from '../../world/index.ts'
import { buildViewSearch, openTab } from './_tab.ts'

const buildMapping = (value: string, effective_model: string): Mapping => ({
  requirement: { kind: value === 'balanced' ? 'capability' : 'concrete_model', value },
  effective_model,
})

export default scenario({
  guarantee: "A rebase keeps both operators' entries, and waits for a choice where both changed the same value.",
  adr: ['0140 D3', '0140 D9'],
  seeds: 1,
  async run(world) {
    const { factory, choose } = world
    await factory.save(buildPinPolicy('shared', 'glm-5.3', { roles: ['explorer'] }))
    const search = buildViewSearch('policies')
    const [firstTab, secondTab] = [await openTab(world, search), await openTab(world, search)]
    await firstTab.editPolicy('shared', {
      priority: '7',
      roles: ['explorer', 'planner'],
      allowed_patterns: ['glm-5*'],
      requirement_map: [buildMapping('balanced', 'glm-5.3'), buildMapping('haiku', 'glm-5.2')],
    })
    await secondTab.editPolicy('shared', {
      priority: '9',
      roles: ['explorer', 'reviewer'],
      allowed_patterns: [' glm-4*'],
      requirement_map: [buildMapping('balanced', 'glm-5.3'), buildMapping('small', 'glm-4.7')],
    })
    for (const tab of [firstTab, secondTab]) tab.setOperatorToken()
    await firstTab.waitForPreview()
    await firstTab.editor.save()
    await secondTab.waitUntil(() => secondTab.getRevision() === 2)

    const [conflict, ...otherConflicts] =
      planRebase(secondTab.getEdit(), secondTab.editor.getEditBase() as EditBase)?.conflicts ?? []
    assert(conflict)
    assert.deepEqual([conflict.path, conflict.local, conflict.remote, otherConflicts], [['priority'], '9', '7', []])
    secondTab.editor.rebase()
    assert.equal(secondTab.getSaveBlocker(), 'newer-revision')

    const side = choose.each('side', ['local', 'remote'])
    secondTab.editor.chooseSides({ [conflict.id]: side })
    secondTab.editor.rebase()
    await secondTab.waitForPreview()
    await secondTab.editor.save()

    const [{ priority, match, action }] = factory.audit().at(-1).policies
    assert.deepEqual(
      [
        priority,
        match.roles,
        action.allowed_patterns,
        action.requirement_map.map((entry: Mapping) => entry.effective_model),
      ],
      [
        side === 'local' ? 9 : 7,
        ['explorer', 'planner', 'reviewer'],
        ['glm-5*', 'glm-4*'],
        ['glm-5.3', 'glm-5.2', 'glm-4.7'],
      ],
    )
  },
})
