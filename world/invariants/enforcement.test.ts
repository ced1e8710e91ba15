// Each case launches an agent directly, as a faulty spawn pipeline would.
import { expect, test } from 'vitest'
import { getViolationName } from '../../fixtures/violations.ts'
import { readSettings } from '../../src/factory/settings/settings.ts'
import { DATA_ROOT } from '../index.ts'

const launchAgent = ({ factory }, env, request) =>
  factory.host.run(async ({ disk, launcher }, process) => {
    await readSettings(disk, DATA_ROOT)
    if (request) factory.spawnRequests.set(process.id, request)
    await (await launcher.launch({ argv: ['claude'], env, stdio: 'inherit' })).exited
  })

test.each([
  [{ provider_lock: 'anthropic' }, 'glm-5.3', 'guardrails-hold'],
  [{ allowed_patterns: ['claude-haiku-*'] }, 'claude-sonnet-4-6', 'guardrails-hold'],
  [{ account_pool: ['legacy-zai-harness'] }, 'claude-sonnet-4-6', 'guardrails-hold'],
  [{ forbid_direct_bypass: true }, null, 'guardrails-hold'],
  [{ provider_lock: 'anthropic' }, 'claude-sonnet-4-6', undefined],
])('under the guardrail %j, an agent with a key for %s violates %s', async (action, model, expected) => {
  const name = await getViolationName(async (world) => {
    world.agents.behave(async () => 0)
    await world.factory.save({ id: 'limits', guardrail: true, action }, 'host')
    await world.factory.enforce()
    const key = model && (await world.accounts.mintKey({ effective_model: model }))
    await launchAgent(world, { ANTHROPIC_AUTH_TOKEN: key?.token })
  })

  expect(name).toBe(expected)
})

test('an unenforced agent whose environment differs from that of an equal request violates its invariant', async () => {
  const name = await getViolationName(async (world) => {
    world.agents.behave(async () => 0)
    for (const env of [{}, { ANTHROPIC_MODEL: 'glm-5.3' }]) await launchAgent(world, env, { argv: ['claude'] })
  })

  expect(name).toBe('unenforced-spawn-is-unchanged')
})
