import assert from 'node:assert/strict'
import { REPO, scenario } from '../../world/index.ts'
import { expectSpawnRefused, INVOCATION_MODES, trySpawn } from '../spawn/_support.ts'
import { buildGuardrail, HOST } from './_support.ts'

export default scenario({
  guarantee:
    'forbid_direct_bypass refuses a direct spawn of a listed repository, before any other check, and the canary never does.',
  adr: ['0141 D1'],
  seeds: 1,
  async run(world) {
    const { factory, agents, choose } = world
    const invocationMode = choose.each('face', INVOCATION_MODES)
    const action = { forbid_direct_bypass: true, provider_lock: 'anthropic' }
    const source = choose.each('set on', ['guardrail', 'winner'])
    if (source === 'guardrail') await factory.save(buildGuardrail(action, {}, 'gateway-only'), HOST)
    else await factory.save({ id: 'gateway-only', match: { repo_ids: [REPO] }, action })
    factory.configure({ gateway_fleet_ratchet_enabled: false })
    const argv = ['claude', '--model', 'sonnet']

    await factory.arm()
    await trySpawn(world, invocationMode, { argv })
    assert.equal(agents.launched.length, 1, 'the canary refused a direct spawn')

    await factory.enforce()
    for (const provider of ['claude', 'zai', 'kimi'] as const) {
      const { reason, policyId } = await expectSpawnRefused(trySpawn(world, invocationMode, { argv, provider }))
      assert.deepEqual([reason, policyId], ['direct-bypass-forbidden', 'gateway-only'])
      assert.equal(factory.shadow().at(-1).refused, reason)
    }
    await trySpawn(world, invocationMode, { argv, provider: 'gateway' })
    assert.deepEqual(
      agents.launched.map(({ requests }) => requests.length),
      [1, 1],
    )
  },
})
