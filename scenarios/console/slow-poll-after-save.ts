import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { buildViewSearch, isPoll, openTab } from './_tab.ts'

export default scenario({
  guarantee:
    'A late response to a poll sent before a save never restores the old revision or marks the query unavailable.',
  adr: ['0140 D9'],
  proves: ['late-response-dropped'],
  seeds: 5,
  async run(world) {
    const { network, sleep, choose } = world
    const tab = await openTab(world, buildViewSearch('policies'), {
      ignoresAbort: choose.each('abort comes too late', [true, false]),
    })
    tab.setOperatorToken()
    await tab.draftPolicy({ id: 'new-policy' })
    await tab.waitForPreview()
    const slowPoll = network.holdReply(isPoll)
    await slowPoll.arrived

    await tab.editor.save()
    await tab.waitUntil(() => tab.getRevision() === 1)
    const observedStates = new Set<string>()
    tab.queries.policies.subscribe(() =>
      observedStates.add(`${tab.queries.policies.get().status} at ${tab.getRevision()}`),
    )
    await sleep(choose.each('held for', [0, 16_000]))
    slowPoll.release()
    await sleep(6000)

    assert.deepEqual([...observedStates], ['live at 1'])
  },
})
