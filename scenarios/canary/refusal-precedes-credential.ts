import assert from 'node:assert/strict'
import { getSettingsPath } from '../../src/factory/settings/settings.ts'
import { buildPinPolicy, DATA_ROOT, REPO, scenario } from '../../world/index.ts'
import { expectSpawnRefused, INVOCATION_MODES, trySpawn } from '../spawn/_support.ts'

const REASONS = [
  'literal-family-unsatisfiable',
  'model-not-allowed',
  'model-lane-mismatch',
  'snapshot-unavailable',
  'settings-unreadable',
] as const

export default scenario({
  guarantee:
    'In every invocation mode, a held or rejected route is recorded, and no key is minted, child launched or request sent.',
  adr: ['0141 D1', '0141 D2', '0141 Cons'],
  proves: ['refusal-precedes-credential', 'one-shot-refusal-is-soft', 'director-fails-closed', 'shadow-records-first'],
  seeds: 1,
  async run(world) {
    const { factory, agents, upstream, network, choose } = world
    const [invocationMode, reason] = [choose.each('face', INVOCATION_MODES), choose.each('reason', REASONS)]
    const sonnetOnlyPolicy = {
      id: 'the-lock',
      match: { repo_ids: [REPO] },
      action: { allowed_patterns: ['claude-sonnet-*'] },
    }
    const usesProviderLock = reason === 'literal-family-unsatisfiable'
    await factory.save(
      usesProviderLock
        ? buildPinPolicy('the-lock', 'glm-5.3')
        : reason === 'model-not-allowed'
          ? sonnetOnlyPolicy
          : buildPinPolicy('the-lock', 'claude-opus-5-6'),
    )
    await factory.arm()
    if (reason === 'snapshot-unavailable') factory.host.files.remove(factory.getPaths().snapshot)
    if (reason === 'settings-unreadable') factory.host.files.append(getSettingsPath(DATA_ROOT), ',')
    // ANTHROPIC_API_KEY would allow a direct fallback, and ANTHROPIC_DEFAULT_OPUS_MODEL maps `opus` to a model outside
    // the provider lock.
    const env = {
      ANTHROPIC_API_KEY: 'ambient',
      ...(reason === 'model-lane-mismatch' && { ANTHROPIC_DEFAULT_OPUS_MODEL: 'glm-5.3' }),
    }

    const rejection = await expectSpawnRefused(
      trySpawn(world, invocationMode, { argv: ['claude', '--model', 'opus'], env }),
    )

    assert.deepEqual([rejection.stage, rejection.reason], ['route', reason])
    assert.deepEqual(
      [agents.launched, upstream.requests, network.exchanges.filter(({ to }) => to === 'gateway')],
      [[], [], []],
    )
    assert.notEqual(rejection.hint, '')
    if (reason === 'settings-unreadable') return
    assert.deepEqual(
      factory.shadow().map(({ proposed, refused }) => [proposed.decision_id, refused]),
      [[rejection.decisionId, reason]],
    )
    if (reason !== 'snapshot-unavailable') assert.match(rejection.message, /policy the-lock/)
  },
})
