import assert from 'node:assert/strict'
import { type BudgetEdit, planBudgetRebase } from '../../src/console/state/budget-editor.ts'
import { POLL_INTERVAL_MS } from '../../src/console/state/queries.ts'
import { scenario } from '../../world/index.ts'
import { openTab, startOperatorGateway } from './_tab.ts'

export default scenario({
  guarantee: "A budget form never overwrites another operator's change, and is not blocked by an unrelated one.",
  adr: ['0140 D3'],
  seeds: 1,
  async run(world) {
    const { gateway, accounts, network, choose, sleep } = world
    await startOperatorGateway(world)
    const [firstTab, secondTab] = [
      await openTab(world, '?routingView=budgets'),
      await openTab(world, '?routingView=budgets'),
    ]
    const readBudget = async () => (await gateway.control('GET', '/control/v3/budgets')).json.budgets[0]
    for (const tab of [firstTab, secondTab]) tab.setOperatorToken()
    await firstTab.waitUntilLoaded()

    firstTab.budgetEditor.open(null, { id: 'team', limit_usd: '$1,500', principal_ids: ['explorer'] })
    await accounts.setState('legacy-anthropic', 'draining')
    await sleep(POLL_INTERVAL_MS.policy + 1000)
    network.loseReply(({ method }) => method === 'PUT')
    await firstTab.budgetEditor.save()
    await sleep(POLL_INTERVAL_MS.policy + 1000)
    assert.deepEqual([firstTab.budgetEditor.get(), (await readBudget()).limit_usd], [null, 1500])

    for (const tab of [firstTab, secondTab]) tab.budgetEditor.open(tab.getGatewayView('budgets').budgets[0] ?? null)
    firstTab.budgetEditor.updateDraft({ limit_usd: '100', principal_ids: ['explorer', 'planner'] })
    secondTab.budgetEditor.updateDraft({ limit_usd: '200', principal_ids: ['explorer', ' reviewer'] })
    await firstTab.budgetEditor.save()
    await sleep(choose.each('lag', [0, POLL_INTERVAL_MS.policy + 1000]))
    for (let attempt = 0; attempt < 2; attempt += 1) {
      await secondTab.budgetEditor.save()
      await sleep(1000)
      secondTab.budgetEditor.rebase()
    }
    assert.equal((await readBudget()).limit_usd, 100)

    const plan = planBudgetRebase(secondTab.budgetEditor.get() as BudgetEdit, secondTab.getGatewayView('budgets'))
    assert.deepEqual(
      plan?.conflicts.map(({ path }) => path),
      [['limit_usd']],
    )
    secondTab.budgetEditor.chooseSides({ [plan.conflicts[0]?.id ?? '']: 'local' })
    secondTab.budgetEditor.rebase()
    await secondTab.budgetEditor.save()
    const { limit_usd, match } = await readBudget()
    assert.deepEqual([limit_usd, match.principal_ids], [200, ['explorer', 'planner', 'reviewer']])
  },
})
