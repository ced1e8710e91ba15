import assert from 'node:assert/strict'
import { buildPinPolicy, scenario } from '../../world/index.ts'
import { buildViewSearch, isPoll, openTab } from './_tab.ts'

export default scenario({
  guarantee: 'A hidden page, or one on another view, aborts its policy request and stops polling until it is shown.',
  adr: ['0140 D9'],
  proves: ['hidden-console-does-not-poll', 'unmount-cancels-load'],
  seeds: 3,
  async run(world) {
    const { network, sleep, choose, gateway } = world
    await gateway.ensureStarted()
    const tab = await openTab(world, buildViewSearch('policies'))
    await tab.draftPolicy({ id: 'typed' })
    await network.holdReply(isPoll).arrived
    const inFlightRequest = tab.requests.findLast(({ path }) => path.includes('/policies?'))
    tab.editor.updateDraft({ id: 'typed-more' })

    const destination = choose.each('away', ['hidden', 'canary', 'agents', 'budgets', 'accounts', 'live', 'spend'])
    const initialRequestCount = tab.requests.length
    if (destination === 'hidden') tab.setVisible(false)
    else tab.navigate({ view: destination })
    await sleep(destination === 'hidden' ? 60_000 : 6000)

    assert.equal(inFlightRequest?.signal.aborted, true)
    assert.equal(tab.editor.get().edit !== null, destination === 'hidden')
    const laterPaths = tab.requests.slice(initialRequestCount).map(({ path }) => path)
    assert.deepEqual(
      destination === 'hidden' ? laterPaths : laterPaths.filter((path) => path.includes('/policies')),
      [],
    )

    await world.factory.save(buildPinPolicy('meanwhile', 'glm-5.3'))
    tab.setVisible(true)
    tab.navigate({ view: 'policies' })
    await sleep(2000)
    assert.deepEqual([tab.getRevision(), tab.getEdit().pinnedRevision, tab.getSaveBlocker()], [1, 0, 'newer-revision'])
  },
})
