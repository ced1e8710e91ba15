import assert from 'node:assert/strict'
import { POLL_INTERVAL_MS } from '../../src/console/state/queries.ts'
import { buildPinPolicy, REPO, scenario } from '../../world/index.ts'
import { openTab, TWO_REPOS } from './_tab.ts'

export default scenario({
  guarantee:
    'A request in the console opens the decision that allowed it, and a gateway outage is not shown as no data.',
  adr: ['0140 D9', '0141 Cons'],
  seeds: 3,
  async run(world) {
    const { factory, gateway, sleep } = world
    factory.configure(TWO_REPOS)
    await factory.save(buildPinPolicy('cheap', 'glm-5.2'))
    await factory.arm()
    await factory.spawn({ repo: REPO })
    await factory.save(buildPinPolicy('cheap', 'glm-5.3'))
    const tab = await openTab(world, '?routingView=live')
    await tab.waitUntilLoaded()

    tab.navigate({ selection: tab.queries.recent.get().last?.data.data?.routes[0]?.request_id })
    await tab.waitUntilLoaded()
    const decision = tab.queries.decision.get().last?.data.payload.proposed
    assert.deepEqual(
      [decision?.policy_id, decision?.policy_revision, decision?.effective_model],
      ['cheap', 1, 'glm-5.2'],
    )

    gateway.kill()
    await sleep(2 * POLL_INTERVAL_MS.traffic)
    const relayResponse = tab.queries.recent.get().last?.data
    assert.equal(relayResponse?.available, false)
    assert.match(relayResponse.hint, /hfroute gateway/)
    assert.equal(tab.selectedTraffic.get()?.row.route_decision_id, decision?.decision_id)
  },
})
