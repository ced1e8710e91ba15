import { describe, expect, test } from 'vitest'
import { classifyDivergence } from '../enforcement/shadow.ts'
import { routeContextSchema, routingPolicySchema } from '../policy/schema.ts'
import { settingsSchema } from '../settings/settings.ts'
import { createPolicySet } from '../workspace/snapshot.ts'
import { getModelRequirement } from './aliases.ts'
import { planSpawn } from './plan.ts'

const REPO = 'acme/project-x'
const ARMED = { gateway_enforcement_canary_repo: REPO, gateway_fleet_ratchet_enabled: true }
const RATCHET = { gateway_fleet_ratchet_enabled: true }
const ZAI_KEY = { ZAI_API_KEY: 'local' }

function planCommand(commandLine, { settings = {}, repo = {}, env = {}, action = undefined, ...intent } = {}) {
  const parsed = settingsSchema.parse({ repos: { [REPO]: repo }, ...settings })
  const set = createPolicySet(1, action ? [routingPolicySchema.parse({ id: 'rule', action })] : [])
  return planSpawn(
    { argv: commandLine.split(' '), invocationMode: 'agentic', principal: 'Implementer', ...intent },
    { settings: parsed, repo: parsed.repos[REPO], canonical: REPO, env },
    { state: 'ok', set },
  )
}

const buildMappingAction = (value, effective_model, kind = 'capability') => ({
  requirement_map: [{ requirement: { kind, value }, effective_model }],
})

describe('legacy-dials-still-decide', () => {
  const gatewayRole = { role_providers: { implementer: 'gateway' } }
  // biome-ignore format: one case per line
  test.each([
    ['no provider setting', 'claude', {}, 'default harness-direct anthropic claude'],
    ['a role provider', 'claude', { settings: gatewayRole }, 'role-dial gateway anthropic claude'],
    ["the repository's role provider first", 'claude', { settings: gatewayRole, repo: { role_providers: { implementer: 'claude' } } }, 'role-dial harness-direct anthropic claude'],
    ['the flag before both', 'claude', { settings: gatewayRole, provider: 'zai', env: ZAI_KEY }, 'role-dial harness-direct zai-harness claude'],
    ['the ratchet', '/opt/bin/claude', { settings: RATCHET }, 'fleet-ratchet gateway anthropic /opt/bin/claude'],
    ['the ratchet over the provider claude', 'claude', { settings: RATCHET, provider: 'claude' }, 'fleet-ratchet gateway anthropic claude'],
    ['the ratchet and another tool', '/claude/codex', { settings: RATCHET }, 'default harness-direct openai /claude/codex'],
    ['repo_provider gateway', 'claude', { repo: { repo_provider: 'gateway', repo_model: 'glm-5' } }, 'repo-provider gateway zai-harness claude --model glm-5'],
    ['repo_provider after the ratchet', 'claude', { settings: RATCHET, repo: { repo_provider: 'gateway', repo_model: 'glm-5' } }, 'fleet-ratchet gateway anthropic claude'],
    ['repo_provider zai', 'claude --model opus', { repo: { repo_provider: 'zai' }, env: { ZAI_CODING_PLAN_KEY: 'k' } }, 'repo-provider harness-direct zai-harness claude --model glm-5.2'],
    ['repo_provider zai with no key', 'claude', { repo: { repo_provider: 'zai' } }, 'default harness-direct anthropic claude'],
    ['failover on the gateway', 'claude', { settings: RATCHET, creditFailover: true }, 'fleet-ratchet gateway zai-harness claude --model glm-5.2'],
    ['failover with a key', 'claude', { creditFailover: true, env: ZAI_KEY }, 'credit-failover harness-direct zai-harness claude --model glm-5.2'],
    ['failover with no key', 'claude', { creditFailover: true }, 'default harness-direct anthropic claude'],
    ['a one-shot on its own backend', 'ask --model glm-5', { invocationMode: 'one-shot', provider: 'zai' }, 'role-dial direct-http zai-harness ask --model glm-5'],
    ['an inherited model selects the provider', 'claude', { settings: RATCHET, env: { ANTHROPIC_MODEL: 'glm-5' } }, 'fleet-ratchet gateway zai-harness claude'],
  ])('%s', (_name, commandLine, options, expected) => {
    const { legacy, result } = planCommand(commandLine, options)
    expect([legacy.mechanism, legacy.transport, legacy.provider_binding, ...result.argv].join(' ')).toBe(expected)
  })

  test('inside the canary, the resolver receives the model from the legacy route', () => {
    const action = buildMappingAction('glm-5.2', 'glm-5.3', 'concrete_model')
    const { result } = planCommand('claude --model opus', { settings: ARMED, creditFailover: true, action })
    expect(result.argv).toEqual(['claude', '--model', 'glm-5.3'])
  })

  test('a provider that cannot be honoured is refused, not billed to Anthropic', () => {
    expect(planCommand('claude', { provider: 'zai' }).result.refusal.reason).toBe('zai-key-missing')
    expect(planCommand('claude', { provider: 'kimi' }).result.refusal.reason).toBe('provider-needs-one-shot')
  })
})

test.each([
  ['', 'capability:balanced'],
  ['default[1m]', 'capability:balanced'],
  ['Opus', 'literal_family:claude-opus'],
  ['best', 'literal_family:claude-opus'],
  ['sonnet[1M]', 'literal_family:claude-sonnet'],
  ['opusplan', 'literal_family:claude-sonnet'],
  ['haiku', 'concrete_model:haiku'],
  ['Claude-Opus-5-6[1m]', 'concrete_model:Claude-Opus-5-6'],
])('the model "%s" is the requirement %s', (model, expected) => {
  expect(Object.values(getModelRequirement(model)).join(':')).toBe(expected)
})

describe('aliases', () => {
  // biome-ignore format: one case per line
  test.each([
    ['claude', {}, {}, 'claude-opus-5-6'],
    ['claude', { ANTHROPIC_MODEL: 'sonnet[1m]' }, {}, 'claude-sonnet-5-6'],
    ['claude --model default', { ANTHROPIC_MODEL: 'haiku' }, {}, 'claude-opus-5-6'],
    ['claude --model opus[1m]', {}, { opus: 'claude-opus-6' }, 'claude-opus-6'],
    ['claude --model opus', { ANTHROPIC_DEFAULT_OPUS_MODEL: 'claude-opus-4-6' }, { opus: 'claude-opus-6' }, 'claude-opus-4-6'],
    ['claude --model opusplan', { ANTHROPIC_DEFAULT_SONNET_MODEL: 'claude-sonnet-4-6' }, {}, 'claude-sonnet-4-6'],
    ['claude --model constructor', {}, {}, 'constructor'],
  ])('%s with %j and %j is bound to %s, and argv stays', (commandLine, env, model_aliases, model) => {
    const { result } = planCommand(commandLine, { settings: { ...ARMED, model_aliases }, env })
    expect(result).toMatchObject({ kind: 'bound', model, modelChanged: false, argv: commandLine.split(' ') })
  })

  test('an alias that the CLI does not know is written out', () => {
    const { result } = planCommand('claude --model fast', {
      settings: { ...ARMED, model_aliases: { fast: 'claude-haiku-5-5' } },
    })
    expect(result.argv).toEqual(['claude', '--model', 'claude-haiku-5-5'])
  })

  test('a policy may map to an alias', () => {
    expect(
      planCommand('claude', { settings: ARMED, action: buildMappingAction('balanced', 'haiku') }).result.model,
    ).toBe('claude-haiku-5-5')
  })

  // biome-ignore format: one case per line
  test.each([
    ['haiku', { ANTHROPIC_DEFAULT_HAIKU_MODEL: 'glm-5' }, { provider_lock: 'anthropic' }, 'model-lane-mismatch'],
    ['opus', { ANTHROPIC_DEFAULT_OPUS_MODEL: 'us.anthropic.claude-opus-4' }, { allowed_patterns: ['claude-opus-*'] }, 'model-not-allowed'],
    ['opus', { ANTHROPIC_DEFAULT_OPUS_MODEL: 'claude-haiku-5-5' }, {}, 'literal-family-unsatisfiable'],
  ])('%s under %j does not bypass %j', (alias, env, action, reason) => {
    const { decision, result } = planCommand(`claude --model ${alias}`, { settings: ARMED, env, action })
    expect(decision.outcome).toBe('selected')
    expect(result.refusal.reason).toBe(reason)
  })
})

test('a model id that is too long is refused inside the canary, and is not truncated outside it', () => {
  const commandLine = `claude --model claude-${'x'.repeat(200)}`
  expect(planCommand(commandLine, { settings: ARMED }).result.refusal.reason).toBe('model-id-too-long')
  const outside = planCommand(commandLine, { settings: RATCHET })
  expect(outside.result.argv).toEqual(commandLine.split(' '))
  expect(routeContextSchema.safeParse(outside.decision.explanation.context).success).toBe(true)
  expect(planCommand(`claude --model ${'🚀'.repeat(64)}`, { settings: ARMED }).result.kind).toBe('bound')
})

test.each([
  ['claude --model opus[1m]', undefined, 'none'],
  ['claude --model opus', { provider_lock: 'anthropic' }, 'none'],
  ['claude --model glm-5', {}, 'provider'],
  ['claude', buildMappingAction('balanced', 'claude-haiku-5-5'), 'model'],
  ['claude', buildMappingAction('balanced', 'glm-5'), 'provider-and-model'],
  ['claude', { provider_lock: 'anthropic' }, 'not-selected'],
])('%s under %j diverges by %s', (commandLine, action, expected) => {
  const { legacy, decision } = planCommand(commandLine, { action })
  expect(classifyDivergence(legacy, decision)).toBe(expected)
})
