import assert from 'node:assert/strict'
import { findNewerRevision } from '../../src/console/state/edit.ts'
import { POLL_INTERVAL_MS } from '../../src/console/state/queries.ts'
import { buildPinPolicy, scenario } from '../../world/index.ts'
import { buildViewSearch, openTab } from './_tab.ts'

export default scenario({
  guarantee: 'Of two operators who edit one policy, one saves; the other must rebase, and then neither change is lost.',
  adr: ['0140 D3', '0140 D9'],
  proves: ['editor-pins-revision', 'newer-revision-disables-save', 'conflict-never-retried'],
  sometimes: ['the factory refused the loser', 'a poll warned the loser first'],
  async run(world) {
    const { factory, choose, sleep, reached } = world
    await factory.save(buildPinPolicy('shared', 'glm-5.3'))
    const [firstTab, secondTab] = [
      await openTab(world, buildViewSearch('policies')),
      await openTab(world, buildViewSearch('policies')),
    ]
    await firstTab.editPolicy('shared', { priority: '7' })
    await secondTab.editPolicy('shared', { roles: ['reviewer'] })
    for (const tab of [firstTab, secondTab]) {
      tab.setOperatorToken()
      await tab.waitForPreview()
    }

    const lagMs = choose.each('lag', [0, 5, 2 * POLL_INTERVAL_MS.policy])
    await Promise.all([firstTab.editor.save(), sleep(lagMs).then(secondTab.editor.save)])
    const losingTab = firstTab.editor.get().edit === null ? secondTab : firstTab
    const saveCount = losingTab.getSaveRequests().length
    reached(saveCount === 1 ? 'the factory refused the loser' : 'a poll warned the loser first')
    assert.equal(losingTab.getSaveBlocker(), 'newer-revision')

    await sleep(3 * POLL_INTERVAL_MS.policy)
    await losingTab.editor.save()
    assert.equal(losingTab.getSaveRequests().length, saveCount, 'a stale edit was sent again')
    assert.equal(factory.audit().length, 2)
    assert.deepEqual(
      [losingTab.getEdit().pinnedRevision, findNewerRevision(losingTab.getEdit(), losingTab.editor.getEditBase())],
      [1, 2],
    )

    losingTab.editor.rebase()
    await losingTab.waitForPreview()
    assert.equal(losingTab.getSaveRequests().length, saveCount, 'the rebase sent a save request')
    await losingTab.editor.save()

    const [policy] = factory.audit().at(-1).policies
    assert.deepEqual([factory.audit().length, policy.priority, policy.match.roles], [3, 7, ['reviewer']])
  },
})
