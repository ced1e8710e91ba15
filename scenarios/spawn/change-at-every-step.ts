import assert from 'node:assert/strict'
import { buildPinPolicy, scenario } from '../../world/index.ts'
import { getLastItem, interruptAtEachStep, listMintRequests, observeSpawn } from './_support.ts'

export default scenario({
  guarantee:
    'If the canary setting or policy changes at any step of a spawn, it uses only the old or only the new route, and its record agrees.',
  adr: ['0141 D5', '0141 Cons'],
  proves: ['shadow-records-first'],
  sometimes: ['took the old route', 'took the new route'],
  seeds: 3,
  async run(world) {
    const { factory, gateway, choose, reached } = world
    const change = choose.each('change', ['arm', 'disarm', 'save'])
    await factory.save(buildPinPolicy('rule', 'glm-5.3'))
    if (change !== 'arm') await factory.arm()
    await gateway.ensureStarted()
    const [oldModel, newModel] = {
      arm: ['claude-opus-5-6', 'glm-5.3'],
      disarm: ['glm-5.3', 'claude-opus-5-6'],
      save: ['glm-5.3', 'claude-haiku-5-5'],
    }[change]

    const interruption = interruptAtEachStep(world, () =>
      change === 'save' ? factory.save(buildPinPolicy('rule', 'claude-haiku-5-5')) : factory[change](),
    )
    const { observed, result } = await observeSpawn(world, 'agentic')
    const wasChanged = interruption.stop()

    const { model } = observed.wire
    assert(model === oldModel || (wasChanged && model === newModel), `the spawn used unexpected model ${model}`)
    if (wasChanged) reached(model === oldModel ? 'took the old route' : 'took the new route')
    const isBound = model !== 'claude-opus-5-6'
    const { body } = getLastItem(listMintRequests(world))
    const [record, ...otherRecords] = factory.shadow()
    assert.deepEqual(
      [result.route.model, record.enforced, observed.argv.includes('--model'), otherRecords],
      [model, isBound, isBound, []],
    )
    const { decision_id, effective_model, policy_revision } = record.proposed
    const mintedFields = [body.route_decision_id, body.effective_model, body.policy_revision]
    assert.deepEqual(
      mintedFields,
      isBound ? [decision_id, effective_model, policy_revision] : [undefined, undefined, undefined],
    )
    assert.deepEqual(await gateway.leases(), [])
  },
})
