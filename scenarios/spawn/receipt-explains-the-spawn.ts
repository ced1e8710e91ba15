import assert from 'node:assert/strict'
import { receiptLine } from '../../src/factory/spawn/receipt.ts'
import { OPERATOR_TOKEN, REPO, scenario } from '../../world/index.ts'
import { NO_CREDIT, RATE_LIMITED } from '../accounts/_support.ts'
import { expectSpawnRefused, pauseAgents, shareAccounts } from './_support.ts'

const MODEL = 'claude-sonnet-4-6'

export default scenario({
  guarantee: 'A receipt names the accounts that served the spawn, the errors of the provider, and what stopped it.',
  seeds: 1,
  async run(world) {
    const { factory, gateway, accounts, choose } = world
    const responses = await shareAccounts(world, [{ id: 'main' }, { id: 'backup' }])
    await factory.save({ id: 'failover', match: { repo_ids: [REPO] }, action: { fallback_on: ['credit_exhausted'] } })
    await factory.arm()
    const spawnAgent = () => factory.spawn({ argv: ['claude', '--model', MODEL] })
    const sendAsOperator = async (method: string, path: string, body?: object) =>
      assert.equal((await gateway.send(OPERATOR_TOKEN, { method, path, body })).status, 200)

    const { paused, resumeAgents } = pauseAgents(world)
    const pendingResult = spawnAgent()
    await paused
    const event = choose.each('event', ['failover', 'rate limit', 'budget', 'abort', 'disable'] as const)
    if (event === 'failover') responses.main = NO_CREDIT
    if (event === 'rate limit') responses.main = RATE_LIMITED
    if (event === 'budget') await sendAsOperator('PUT', '/control/v3/budgets/pause', { limit_usd: 0 })
    if (event === 'abort')
      await sendAsOperator('DELETE', `/control/v1/keys/${(await gateway.leases())[0]?.key_id}?abort=true`)
    if (event === 'disable') for (const id of ['main', 'backup']) await accounts.setState(id, 'disabled')
    resumeAgents()
    const result = await pendingResult

    const expectedPatterns = {
      failover: /account main, backup .*provider error 400 \(1 time\)$/,
      'rate limit': /account main .*provider error 429 \(1 time\)$/,
      budget: /account main .*stopped by a budget$/,
      abort: /account main .*stopped by operator$/,
      disable: /account main .*gateway refused 1 account-disabled$/,
    }
    assert.match(receiptLine(result), expectedPatterns[event])
    assert.deepEqual([result.route.account, result.exitCode], event === 'failover' ? ['backup', 0] : ['main', 1])

    if (event !== 'budget' && event !== 'disable') return
    if (choose.each('then', ['armed', 'disarmed']) === 'disarmed') await factory.disarm()
    const { outcome, reason, hint } = await expectSpawnRefused(spawnAgent())
    assert.deepEqual([outcome, reason], ['held', event === 'budget' ? 'budget-exhausted' : 'no-available-account'])
    assert.match(hint, /hfroute (budget list|account enable)/)
  },
})
