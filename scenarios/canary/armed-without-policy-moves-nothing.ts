import assert from 'node:assert/strict'
import { buildPinPolicy, scenario } from '../../world/index.ts'
import { getLastItem, listMintRequests, observeSpawn } from '../spawn/_support.ts'

const REQUESTED_MODELS = [
  '',
  'default',
  'best',
  'opus',
  'sonnet[1m]',
  'opusplan',
  'haiku',
  'fable',
  'claude-sonnet-4-6',
  'glm-5.3',
]
const INHERITED_ENVS = [
  {},
  { ANTHROPIC_MODEL: 'sonnet' },
  { ANTHROPIC_MODEL: 'glm-5.2' },
  { ANTHROPIC_DEFAULT_OPUS_MODEL: 'claude-opus-4-6', ANTHROPIC_DEFAULT_HAIKU_MODEL: 'glm-4.5-air' },
]

export default scenario({
  guarantee:
    'Arming the canary with no matching policy leaves argv, provider and model unchanged, with any model alias or none.',
  adr: ['0141 D1', '0141 D2'],
  proves: ['armed-without-policy-moves-nothing', 'director-names-bound-model'],
  async run(world) {
    const { factory, choose } = world
    const requestedModel = choose.each('model', REQUESTED_MODELS)
    const options = {
      argv: requestedModel ? ['claude', '--model', requestedModel, '-p'] : ['claude', '-p'],
      env: choose.oneOf('inherited', INHERITED_ENVS),
    }
    if (choose.chance('a rule for others'))
      await factory.save(buildPinPolicy('reviewers', 'glm-5.3', { roles: ['reviewer'] }))
    const before = await observeSpawn(world, 'agentic', options)

    await factory.arm()
    const after = await observeSpawn(world, 'agentic', options)
    assert.deepEqual([after.observed.argv, after.observed.wire], [options.argv, before.observed.wire])
    for (const { result } of [before, after]) assert.equal(result.route.model, before.observed.wire.model)
    assert.equal(after.result.route.enforced, true)

    const director = await observeSpawn(world, 'director', options)
    const modelArgument = director.observed.argv[director.observed.argv.indexOf('--model') + 1]
    assert.deepEqual(
      [modelArgument, getLastItem(listMintRequests(world)).body.effective_model],
      [before.observed.wire.model, modelArgument],
    )
  },
})
