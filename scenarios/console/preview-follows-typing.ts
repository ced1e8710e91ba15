import assert from 'node:assert/strict'
import { POLL_INTERVAL_MS } from '../../src/console/state/queries.ts'
import { scenario } from '../../world/index.ts'
import { buildViewSearch, isPreview, openTab } from './_tab.ts'

export default scenario({
  guarantee:
    'Save requires a preview of the current draft: polls never discard it, and a stale preview never replaces it.',
  adr: ['0140 D8', '0140 D9'],
  proves: ['poll-never-drops-preview', 'late-response-dropped'],
  seeds: 5,
  async run(world) {
    const { network, sleep, factory } = world
    const tab = await openTab(world, buildViewSearch('policies'), { ignoresAbort: true })
    const getAddedIds = () => {
      const result = tab.getEdit().preview?.result
      return result?.ok && result.data.diff.added
    }
    tab.setOperatorToken()

    const delayedPreview = network.holdReply(isPreview)
    await tab.draftPolicy({ id: 'first', provider_lock: 'zai-harness' })
    await delayedPreview.arrived
    await sleep(2 * POLL_INTERVAL_MS.policy)
    delayedPreview.release()
    await sleep(2000)
    assert.deepEqual([getAddedIds(), tab.getSaveBlocker()], [['first'], null])

    const stalePreview = network.holdReply(isPreview)
    tab.editor.updateDraft({ id: 'second' })
    await tab.editor.save()
    assert.equal(tab.getSaveRequests().length, 0, 'an edit was saved with a stale preview')
    await stalePreview.arrived
    tab.editor.updateDraft({ id: 'third' })
    await tab.waitForPreview()
    stalePreview.release()
    await sleep(2000)
    assert.deepEqual(getAddedIds(), ['third'])

    network.loseReply(isPreview)
    tab.editor.updateDraft({ id: 'Not An Id' })
    await tab.waitForPreview()
    assert.deepEqual([getAddedIds(), tab.getSaveBlocker()], [false, 'refused'])
    tab.editor.refreshPreview()
    await tab.waitForPreview()
    const { result } = tab.getEdit().preview ?? {}
    assert.deepEqual(result?.ok && result.data.issues.map(({ code }) => code), ['invalid-policy-id'])
    await tab.editor.save()
    assert.deepEqual([tab.getSaveRequests(), factory.audit()], [[], []])
  },
})
