import assert from 'node:assert/strict'
import { getLiveData } from '../../src/console/state/polling-query.ts'
import { POLL_INTERVAL_MS } from '../../src/console/state/queries.ts'
import { scenario } from '../../world/index.ts'
import { openTab } from './_tab.ts'

const MAX_DISAGREEMENT_MS = 1000

export default scenario({
  guarantee: 'When a server stops or starts, the header and a slowly polled view change together.',
  adr: ['0140 D9'],
  seeds: 1,
  async run(world) {
    const { gateway, choose, sleep } = world
    await gateway.ensureStarted()
    const tab = await openTab(world, '?routingView=spend')
    const listAvailability = () =>
      [tab.queries.gateway, tab.queries.spend].map(
        (query) => getLiveData<{ available: boolean }>(query.get())?.available === true,
      )
    await tab.waitUntilLoaded()
    const server = world[choose.each('server', ['gateway', 'factory'])]

    for (const isAvailable of [false, true]) {
      await (isAvailable ? server.start() : server.stop())
      await tab.waitUntil(() => listAvailability().includes(isAvailable))
      await sleep(MAX_DISAGREEMENT_MS)
      assert.deepEqual(listAvailability(), [isAvailable, isAvailable])
    }

    const initialRequestCount = tab.requests.length
    await sleep(2 * POLL_INTERVAL_MS.policy)
    assert(tab.requests.length - initialRequestCount <= 5, 'the queries keep refreshing each other')
  },
})
