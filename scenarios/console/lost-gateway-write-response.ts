import assert from 'node:assert/strict'
import { createPauseAction } from '../../src/console/state/actions.ts'
import { isStaleRevision } from '../../src/console/state/api.ts'
import { POLL_INTERVAL_MS } from '../../src/console/state/queries.ts'
import { REPO, scenario } from '../../world/index.ts'
import { openTab, startOperatorGateway } from './_tab.ts'

export default scenario({
  guarantee: 'After a gateway write with no response, the console keeps later input and never reports it as unapplied.',
  seeds: 1,
  async run(world) {
    const { network, choose, sleep } = world
    await startOperatorGateway(world)
    const tab = await openTab(world, '?routingView=budgets')
    const { budgetEditor, actions } = tab
    const pathPrefix = choose.each('lostResponse', ['/api/gateway/', '/control/'])
    const loseWriteResponse = () =>
      network.loseReply(({ method, url }) => method === 'PUT' && url.startsWith(pathPrefix))
    const waitForPoll = () => sleep(POLL_INTERVAL_MS.policy + 1000)
    const openStoredBudget = () => budgetEditor.open(tab.getGatewayView('budgets').budgets[0] ?? null)
    tab.setOperatorToken()
    await tab.waitUntilLoaded()
    budgetEditor.open(null, { id: 'team', limit_usd: '100', principal_ids: ['explorer'] })
    await budgetEditor.save()
    await waitForPoll()

    // Removing the role restores the form's original value, which a merge would treat as no change.
    openStoredBudget()
    budgetEditor.updateDraft({ limit_usd: '200', principal_ids: ['explorer', 'planner'] })
    loseWriteResponse()
    await budgetEditor.save()
    budgetEditor.updateDraft({ principal_ids: ['explorer'] })
    await waitForPoll()
    budgetEditor.rebase()
    await budgetEditor.save()
    await waitForPoll()
    const [budget] = tab.getGatewayView('budgets').budgets
    assert.deepEqual([budget?.limit_usd, budget?.match.principal_ids], [200, ['explorer']])

    // A refused save is not reported as applied when the input passes through the stored value.
    openStoredBudget()
    budgetEditor.updateDraft({ limit_usd: '2' })
    tab.operator.setToken('wrong-token')
    await budgetEditor.save()
    budgetEditor.updateDraft({ limit_usd: '200' })
    await waitForPoll()
    assert(budgetEditor.get(), 'the budget form was closed')

    tab.setOperatorToken()
    loseWriteResponse()
    await tab.runAction(createPauseAction(REPO, tab.getGatewayView('budgets')))
    await actions.confirm()
    const { pending } = actions.get()
    assert(pending && isStaleRevision(pending.failure))
    assert.equal(pending.hasUnconfirmedAttempt, true)
  },
})
