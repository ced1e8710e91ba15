import assert from 'node:assert/strict'
import { POLL_INTERVAL_MS } from '../../src/console/state/queries.ts'
import { buildMessageBody, buildPinPolicy, REPO, scenario } from '../../world/index.ts'
import { buildViewSearch, OTHER_REPO, openTab, TWO_REPOS } from './_tab.ts'

export default scenario({
  guarantee:
    'An unenforced request leads to its shadow decision, its ended agent and the policy of that time, whatever other traffic follows.',
  adr: ['0140 D9'],
  seeds: 1,
  async run(world) {
    const { factory, sleep } = world
    factory.configure(TWO_REPOS)
    await factory.save(buildPinPolicy('cheap', 'glm-5.2'))
    const { route } = await factory.spawn({ repo: REPO })
    await factory.save(buildPinPolicy('cheap', 'glm-5.3'))
    await factory.spawn({ repo: OTHER_REPO })
    const tab = await openTab(world, buildViewSearch('live'))
    await tab.waitUntilLoaded()
    const listKeyIds = () => [...new Set(tab.getGatewayView('recent').routes.map(({ key_id }) => key_id))]
    assert.deepEqual(listKeyIds(), [route.keyId])

    tab.isPaused.set(true)
    await factory.spawn({ repo: REPO })
    await sleep(2 * POLL_INTERVAL_MS.traffic)
    assert.equal(listKeyIds().length, 1)
    tab.isPaused.set(false)
    await tab.waitUntil(() => listKeyIds().length === 2)

    const { token } = await world.gateway.boundKey()
    await world.gateway.send(token, { body: buildMessageBody('claude-opus-4-8') })
    await tab.waitUntil(() => listKeyIds().length === 3)
    const [refused] = tab.getGatewayView('recent').routes
    assert.deepEqual([refused?.status, refused?.model_requested], ['refused', 'claude-opus-4-8'])

    tab.navigate({ view: 'agents', selection: route.keyId })
    await tab.waitUntil(() => tab.queries.decision.get().last)
    const { actual, divergence, proposed } = tab.queries.decision.get().last?.data.payload ?? {}
    assert.deepEqual(
      [tab.selectedTraffic.get()?.hasEnded, actual?.mechanism, divergence, proposed?.policy_revision],
      [true, 'fleet-ratchet', 'provider-and-model', 1],
    )

    tab.navigate({ view: 'policies', selection: 'cheap', revision: 1 })
    await tab.waitUntilLoaded()
    const [policy] = tab.queries.pastPolicies.get().last?.data.policies ?? []
    assert.equal(policy?.action.requirement_map[0]?.effective_model, 'glm-5.2')
  },
})
