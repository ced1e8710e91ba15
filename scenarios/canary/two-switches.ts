import assert from 'node:assert/strict'
import { runDiagnostics } from '../../src/factory/doctor/diagnostics.ts'
import { getCanaryStatus } from '../../src/factory/enforcement/canary-status.ts'
import { DATA_ROOT, REPO, scenario } from '../../world/index.ts'
import { expectSpawnRefused } from '../spawn/_support.ts'

export default scenario({
  guarantee:
    'The canary and GATEWAY_GOVERNED_REPOS are independent: the safe order rejects no spawn; the other fails closed and is reported.',
  adr: ['0141 D5', '0141 Cons'],
  proves: ['safe-switch-order', 'half-rollback-fails-closed', 'switches-are-independent'],
  seeds: 3,
  async run({ factory, gateway, agents }) {
    const setGovernedRepos = (repos: string) => gateway.start({ GATEWAY_GOVERNED_REPOS: repos })
    const getDiagnostics = () =>
      factory.host.run(async (ports) => {
        const config = { dataRoot: DATA_ROOT, env: factory.env, ports }
        const failures = (await runDiagnostics(config)).filter(({ status }) => status === 'fail')
        return { state: (await getCanaryStatus(config)).repos[0]?.state, failures }
      })
    const safeOrder = [
      [() => factory.arm(), 'armed'],
      [() => setGovernedRepos(REPO), 'governed'],
      [() => setGovernedRepos(''), 'armed'],
      [() => factory.disarm(), 'off'],
    ] as const
    for (const [applyStep, state] of safeOrder) {
      await applyStep()
      assert.equal((await factory.spawn()).exitCode, 0)
      assert.deepEqual(await getDiagnostics(), { state, failures: [] })
    }

    await setGovernedRepos('Acme/Project-X')
    const rejection = await expectSpawnRefused(factory.spawn({ env: { ANTHROPIC_API_KEY: 'ambient' } }))
    assert.deepEqual([rejection.stage, rejection.reason], ['mint', 'governed-repo-requires-v2'])
    assert.equal(agents.launched.length, safeOrder.length)
    const { state, failures } = await getDiagnostics()
    assert.deepEqual([state, failures.length], ['half-rolled-back', 1])
    for (const hint of [rejection.hint, failures[0]?.hint]) assert.match(hint ?? '', /GATEWAY_GOVERNED_REPOS/)
  },
})
