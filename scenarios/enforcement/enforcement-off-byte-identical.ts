import assert from 'node:assert/strict'
import { REPO, scenario } from '../../world/index.ts'
import { INVOCATION_MODES, observeSpawn } from '../spawn/_support.ts'
import { buildDefaultModelPolicy, buildGuardrail, configureTwoRepositories, HOST, OTHER_REPO } from './_support.ts'

export default scenario({
  guarantee:
    "With enforcement off, no host policy, guardrail or damage changes any byte of a spawn's argv, environment or requests.",
  adr: ['0141 D5'],
  seeds: 1,
  async run(world) {
    const { factory, choose } = world
    const invocationMode = choose.each('face', INVOCATION_MODES)
    const captureSpawn = async () => (await observeSpawn(world, invocationMode, { repo: REPO })).observed
    configureTwoRepositories(world)
    const baseline = await captureSpawn()

    await factory.save(buildDefaultModelPolicy('default', {}, ['glm-5.3'], { additional_models: ['glm-5.2'] }), HOST)
    await factory.save(buildGuardrail({ provider_lock: 'zai-harness', forbid_direct_bypass: true }), HOST)
    await factory.enforce([OTHER_REPO])
    assert.deepEqual(await captureSpawn(), baseline)

    await factory.enforce(['*'])
    await factory.arm()
    assert.notDeepEqual((await captureSpawn()).env, baseline.env)

    await factory.unenforce()
    assert.deepEqual(await captureSpawn(), baseline)
    factory.host.files.remove(factory.getPaths(HOST).snapshot)
    assert.deepEqual(await captureSpawn(), baseline)
  },
})
