import assert from 'node:assert/strict'
import { createPauseAction, getPausedRepository } from '../../src/console/state/actions.ts'
import { isStaleRevision } from '../../src/console/state/api.ts'
import { REPO, scenario } from '../../world/index.ts'
import { openTab, startOperatorGateway } from './_tab.ts'

export default scenario({
  guarantee: 'Pausing, disabling and stopping from the console act on the next request, and are all in the audit view.',
  seeds: 1,
  async run(world) {
    const { gateway, sleep } = world
    await startOperatorGateway(world)
    const { token, key_id } = await gateway.boundKey()
    const getRequestStatus = async () => (await gateway.send(token)).status
    const tab = await openTab(world, '?routingView=overview')
    tab.setOperatorToken()
    await tab.waitUntilLoaded()
    const [account] = tab.getGatewayView('accounts').accounts
    const [lease] = tab.getGatewayView('active').leases
    assert(account && lease)

    assert.equal(await tab.runAction(createPauseAction(REPO, tab.getGatewayView('budgets'))), null)
    assert.equal(await getRequestStatus(), 402)
    await sleep(1000)
    const {
      budgets: [budget],
      revision,
    } = tab.getGatewayView('budgets')
    assert(budget && getPausedRepository(budget) === REPO)
    assert.equal(await tab.runAction({ kind: 'remove-budget', budget, revision }), null)
    assert.equal(await getRequestStatus(), 200)

    const disable = { kind: 'set-account-state', account, state: 'disabled' } as const
    assert(isStaleRevision(await tab.runAction({ ...disable, revision })))
    assert.equal(await getRequestStatus(), 200)
    // A change of page, such as Back, while the write is in flight must not hide its failure.
    tab.actions.propose({ ...disable, revision })
    const confirmation = tab.actions.confirm()
    tab.navigate({ view: 'accounts' })
    await confirmation
    assert(isStaleRevision(tab.actions.get().pending?.failure ?? null))
    assert.equal(await tab.runAction({ ...disable, revision: revision + 1 }), null)
    assert.equal(await getRequestStatus(), 503)

    tab.navigate({ view: 'agents', selection: key_id })
    await tab.waitUntilLoaded()
    assert.equal(tab.selectedTraffic.get()?.hasEnded, false)
    assert.equal(await tab.runAction({ kind: 'stop-agent', lease }), null)
    assert.equal(await getRequestStatus(), 401)
    await tab.waitUntil(() => tab.selectedTraffic.get()?.hasEnded)

    tab.navigate({ view: 'audit', log: 'gateway' })
    await tab.waitUntilLoaded()
    assert.deepEqual(
      tab.getGatewayView('gatewayAudit').entries.map(({ kind }) => kind),
      ['abort', 'account-state', 'budget', 'budget'],
    )
  },
})
