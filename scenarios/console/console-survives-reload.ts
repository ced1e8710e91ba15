import assert from 'node:assert/strict'
import { MAX_SELECTION_LENGTH } from '../../src/console/state/url-state.ts'
import { buildPinPolicy, REPO, scenario } from '../../world/index.ts'
import { buildViewSearch, openTab } from './_tab.ts'

export default scenario({
  guarantee:
    'A reload returns to the same repository, view and selection, and selecting a cell resolves nothing again.',
  adr: ['0140 D8', '0140 D9'],
  proves: [
    'view-round-trips-url',
    'selection-round-trips-url',
    'view-change-clears-selection',
    'cell-keeps-its-explanation',
  ],
  seeds: 3,
  async run(world) {
    await world.factory.save(buildPinPolicy('rule', 'glm-5.3'))
    const model = world.choose.each('model', ['glm-5.3', 'a&b=c#d %2f|:+é', 'm'.repeat(64)])
    const tab = await openTab(world, buildViewSearch('effective'))
    tab.navigate({ requirements: ['capability:balanced', `concrete_model:${model}`] })
    await tab.waitUntilLoaded()
    const cell = tab.queries.effective.get().last?.data.cells.at(-1)
    assert.equal(cell?.requirement.value, model)

    const initialRequestCount = tab.requests.length
    tab.navigate({ selection: cell.key })
    assert.equal(tab.requests.length, initialRequestCount)
    const reloadedTab = await openTab(world, tab.getUrl())
    await reloadedTab.waitUntilLoaded()
    assert.deepEqual(reloadedTab.urlState.get(), tab.urlState.get())
    assert.deepEqual(
      reloadedTab.queries.effective
        .get()
        .last?.data.cells.find(({ key }) => key === reloadedTab.urlState.get().selection),
      cell,
    )

    reloadedTab.navigate({ view: 'policies' })
    assert.doesNotMatch(reloadedTab.getUrl(), /routingSelection/)
    reloadedTab.navigate({ selection: 'rule' })
    const { repo, view, selection } = (await openTab(world, reloadedTab.getUrl())).urlState.get()
    assert.deepEqual([repo, view, selection], [REPO, 'policies', 'rule'])

    reloadedTab.restoreUrlState(
      `${buildViewSearch('policies')}&routingSelection=${'r'.repeat(MAX_SELECTION_LENGTH + 1)}`,
    )
    assert.equal(reloadedTab.urlState.get().selection, null)
  },
})
