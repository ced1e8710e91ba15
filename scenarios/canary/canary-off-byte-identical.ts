import assert from 'node:assert/strict'
import { buildPinPolicy, REPO, scenario } from '../../world/index.ts'
import { INVOCATION_MODES, listMintRequests, observeSpawn } from '../spawn/_support.ts'

export default scenario({
  guarantee:
    "Unless the canary setting names its repository, no policy changes any byte of a spawn's argv, environment or requests.",
  adr: ['0141 D1', '0141 D5', '0140 NG'],
  proves: [
    'canary-off-byte-identical',
    'canary-off-by-default',
    'policy-alone-moves-nothing',
    'other-repos-untouched',
    'unbound-director-unchanged',
  ],
  seeds: 3,
  async run(world) {
    const { factory, choose } = world
    const invocationMode = choose.each('face', INVOCATION_MODES)
    const captureSpawn = async () => (await observeSpawn(world, invocationMode, { repo: REPO })).observed
    factory.configure({ repos: { [REPO]: {}, 'acme/other': {} } })

    const baseline = await captureSpawn()
    assert.deepEqual(baseline.argv, ['claude', '-p'])

    await factory.save(buildPinPolicy('to-zai', 'glm-5.3'))
    assert.deepEqual(await captureSpawn(), baseline, 'a policy changed the spawn while the canary was disarmed')
    assert.deepEqual(
      factory.shadow().map(({ divergence }) => divergence),
      ['none', 'provider-and-model'],
    )

    await factory.arm('acme/other')
    assert.deepEqual(await captureSpawn(), baseline, 'arming the canary for acme/other changed the spawn')

    // Positive control: the same comparison detects enforcement.
    await factory.arm()
    const armed = await captureSpawn()
    for (const field of ['argv', 'env', 'wire'] as const) assert.notDeepEqual(armed[field], baseline[field])
    assert.deepEqual([armed.wire.lane, armed.wire.model], ['zai-harness', 'glm-5.3'])

    await factory.disarm()
    assert.deepEqual(await captureSpawn(), baseline, 'the spawn differs from the baseline after disarming')
    assert.deepEqual(
      listMintRequests(world).map(({ url }) => url.split('/')[2]),
      ['v1', 'v1', 'v1', 'v2', 'v1'],
    )
  },
})
