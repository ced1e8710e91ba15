import assert from 'node:assert/strict'
import { buildPinPolicy, scenario } from '../../world/index.ts'
import { observeSpawn } from '../spawn/_support.ts'

export default scenario({
  guarantee:
    'Shadow recording and the canary each work with the other disabled; with both disabled, no policy file is read.',
  adr: ['0141 D1', '0141 Cons'],
  proves: ['shadow-and-canary-are-independent', 'disarmed-does-no-work'],
  seeds: 1,
  async run(world) {
    const { factory, choose } = world
    const [isShadowEnabled, isArmed] = [choose.each('shadow', [false, true]), choose.each('armed', [false, true])]
    await factory.save(buildPinPolicy('to-zai', 'glm-5.3'))
    factory.configure({ gateway_route_shadow_enabled: isShadowEnabled })
    if (isArmed) await factory.arm()

    let wasWorkspaceAccessed = false
    factory.host.faults.hold(({ path }) => {
      wasWorkspaceAccessed ||= path.startsWith(factory.getPaths().directory)
      return false
    })
    const { observed, result } = await observeSpawn(world, 'agentic')

    assert.equal(observed.wire.model, isArmed ? 'glm-5.3' : 'claude-opus-5-6')
    assert.deepEqual(
      factory.shadow().map(({ proposed }) => proposed.effective_model),
      isShadowEnabled ? ['glm-5.3'] : [],
    )
    assert.equal(wasWorkspaceAccessed, isShadowEnabled || isArmed)
    assert.equal(result.route.decisionId !== null, isShadowEnabled || isArmed)
  },
})
