import assert from 'node:assert/strict'
import { getChainStatus } from '../../src/console/state/chain-status.ts'
import { POLL_INTERVAL_MS } from '../../src/console/state/queries.ts'
import { buildPinPolicy, REPO, scenario } from '../../world/index.ts'
import { isPoll, OTHER_REPO, openTab, TWO_REPOS } from './_tab.ts'

export default scenario({
  guarantee:
    'With no repository the summary is the only policy read; after a choice, every read and write is of that repository.',
  adr: ['0140 D9'],
  proves: ['no-repo-reads-summary-only', 'aggregate-has-own-state', 'feed-follows-selected-repo'],
  seeds: 3,
  async run(world) {
    const { factory, network, sleep, choose } = world
    factory.configure(TWO_REPOS)
    await factory.save(buildPinPolicy('first-repo-policy', 'glm-5.3'))
    const view = choose.each('view', ['effective', 'policies', 'audit'])
    const tab = await openTab(world, `?routingView=${view}`, { ignoresAbort: true })
    const { queries } = tab
    await sleep(2 * POLL_INTERVAL_MS.policy)

    const policyPaths = tab.requests.map(({ path }) => path).filter((path) => path.includes('/policies'))
    assert.deepEqual([...new Set(policyPaths)], ['/api/gateway/policies?repo=__all__'])
    assert.equal(queries.summary.get().last?.data.repos.length, 2)
    assert.deepEqual([queries.effective.get().status, getChainStatus(queries.audit.get())], ['idle', 'unread'])

    tab.navigate({ repo: REPO, view: 'policies' })
    tab.setOperatorToken()
    await tab.draftPolicy({ id: 'first-repo-draft' })
    const firstRepoPoll = network.holdReply(isPoll)
    await firstRepoPoll.arrived
    tab.navigate({ repo: OTHER_REPO })
    assert.deepEqual([queries.policies.get().last, tab.editor.get().edit], [null, null])
    await tab.waitUntilLoaded()
    firstRepoPoll.release()
    await sleep(1000)
    assert.deepEqual([queries.policies.get().last?.data.repo, tab.editor.get().edit], [OTHER_REPO, null])

    await tab.draftPolicy({ id: 'second-repo-policy' })
    await tab.waitForPreview()
    await tab.editor.save()
    assert.deepEqual(factory.audit(OTHER_REPO)[0].policies[0].match.repo_ids, [OTHER_REPO])
    assert.equal(factory.audit(REPO).length, 1)
  },
})
