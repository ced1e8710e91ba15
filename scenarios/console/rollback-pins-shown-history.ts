import assert from 'node:assert/strict'
import { buildPinPolicy, scenario } from '../../world/index.ts'
import { buildViewSearch, openTab } from './_tab.ts'

export default scenario({
  guarantee: 'A rollback is based on the revision of the displayed history, even if the policy list was read earlier.',
  adr: ['0140 D9'],
  proves: ['editor-pins-revision'],
  seeds: 3,
  async run(world) {
    await world.factory.save(buildPinPolicy('rule', 'glm-5.2'))
    const tab = await openTab(world, buildViewSearch('policies'))
    await tab.waitUntilLoaded()
    await world.factory.save(buildPinPolicy('rule', 'glm-5.3'))
    tab.navigate({ view: 'audit' })
    await tab.waitUntilLoaded()

    tab.rollback.open({ kind: 'rollback', target: 1 })
    await tab.waitForPreview(tab.rollback)

    assert.deepEqual([tab.getEdit(tab.rollback).pinnedRevision, tab.getSaveBlocker(tab.rollback)], [2, null])
  },
})
