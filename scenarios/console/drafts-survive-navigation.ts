import assert from 'node:assert/strict'
import { toRepositorySlug } from '../../src/protocol/repo.ts'
import { buildPinPolicy, REPO, scenario } from '../../world/index.ts'
import { buildViewSearch, OTHER_REPO, openTab, TWO_REPOS } from './_tab.ts'

export default scenario({
  guarantee: 'A typed draft is kept per workspace and policy across any navigation, and is shown only at its own URL.',
  adr: ['0140 D9'],
  seeds: 1,
  async run(world) {
    const { factory, choose } = world
    factory.configure(TWO_REPOS)
    await factory.save(buildPinPolicy('first', 'glm-5.3', { roles: ['planner'] }))
    await factory.save(buildPinPolicy('second', 'glm-5.3', { roles: ['reviewer'] }))
    const tab = await openTab(world, buildViewSearch('policies', choose.each('repo', [REPO, toRepositorySlug(REPO)])))
    const getTypedPriority = () => {
      const intent = tab.editor.get().edit?.intent
      return intent && 'draft' in intent ? intent.draft.priority : null
    }
    tab.setOperatorToken()
    await tab.waitUntil(() => tab.urlState.get().repo === REPO)
    await tab.editPolicy('first', { priority: '11' })
    const draftUrl = tab.getUrl()

    for (const [index, location] of [
      { repo: OTHER_REPO },
      { isHostScope: true },
      { repo: REPO, selection: 'second' },
    ].entries()) {
      tab.navigate(location)
      await tab.waitUntilLoaded()
      assert.equal(getTypedPriority(), null)
      await tab.draftPolicy({ id: 'new', priority: String(index) })
    }
    tab.navigate({ view: 'spend' })
    assert.equal(tab.hasUnsavedInput(), true)

    for (const [search, priority] of [
      [buildViewSearch('policies', OTHER_REPO), '0'],
      ['?routingView=policies&scope=host', '1'],
      [buildViewSearch('policies'), '2'],
      [draftUrl, '11'],
    ] as const) {
      tab.restoreUrlState(search)
      await tab.waitUntilLoaded()
      assert.equal(getTypedPriority(), priority)
    }
    await tab.waitForPreview()
    await tab.editor.save()
    assert.deepEqual([factory.audit().at(-1).diff.changed, tab.editor.get().edits.length], [['first'], 3])
  },
})
