import * as fc from 'fast-check'
import type { SettingsInput } from '../../src/factory/settings/settings.ts'
import type { Env } from '../../src/ports.ts'

const REPO = 'acme/project-x'
const modelArbitrary = fc.constantFrom('glm-5.3', 'claude-haiku-5-5', 'claude-opus-4-6', 'sonnet')
const remappableRequirements = [
  { kind: 'capability', value: 'balanced' },
  { kind: 'capability', value: 'high-reasoning' },
  { kind: 'concrete_model', value: 'haiku' },
  { kind: 'concrete_model', value: 'Claude-Sonnet-4-6' },
  { kind: 'concrete_model', value: 'glm-4.7' },
]
const opusRequirement = { kind: 'literal_family', value: 'claude-opus' }

const matchArbitrary = fc.record(
  {
    repo_ids: fc.constant([REPO]),
    roles: fc.subarray(['implementer', 'reviewer']),
    principal_ids: fc.constantFrom([], [], ['Triage'], ['reviewer', 'fable-director']),
    model_requirements: fc.oneof(fc.constant([]), fc.subarray([...remappableRequirements, opusRequirement])),
    request_faces: fc.subarray(['agentic', 'one-shot']),
  },
  { requiredKeys: ['repo_ids'], noNullPrototype: true },
)

const requirementMapArbitrary = fc
  .tuple(fc.subarray(remappableRequirements), modelArbitrary, fc.boolean())
  .map(([requirements, effective_model, mapsOpus]) => [
    ...requirements.map((requirement) => ({ requirement, effective_model })),
    ...(mapsOpus ? [{ requirement: opusRequirement, effective_model: 'claude-opus-4-6' }] : []),
  ])

const actionArbitrary = fc.oneof(
  fc.record({
    requirement_map: requirementMapArbitrary,
    provider_lock: fc.constantFrom(null, null, 'anthropic', 'zai-harness'),
  }),
  fc.record({ allowed_patterns: fc.subarray(['claude-opus-*', 'glm-*', 'haiku']) }),
)

/** Policy sets that pass workspace validation, because each policy has a unique `priority`. */
export const policySetArbitrary = fc
  .array(
    fc.record({ match: matchArbitrary, action: actionArbitrary, enabled: fc.constantFrom(true, true, true, false) }),
    {
      minLength: 1,
      maxLength: 3,
    },
  )
  .map((policies) => policies.map((policy, index) => ({ id: `rule-${index}`, priority: index, ...policy })))

export const settingsOverridesArbitrary = fc.constantFrom<Partial<SettingsInput>>(
  {},
  { gateway_accounts: ['anthropic'] },
  { gateway_fleet_ratchet_enabled: false, role_providers: { reviewer: 'gateway', nightly: 'gateway' } },
  { gateway_fleet_ratchet_enabled: false, repos: { [REPO]: { repo_provider: 'gateway', repo_model: 'glm-4.7' } } },
)

export const inheritedEnvArbitrary = fc.constantFrom<Env>(
  {},
  { ANTHROPIC_MODEL: 'haiku' },
  { ANTHROPIC_DEFAULT_HAIKU_MODEL: 'glm-4.5-air', ANTHROPIC_DEFAULT_SONNET_MODEL: 'claude-sonnet-4-6' },
  { ANTHROPIC_DEFAULT_OPUS_MODEL: 'glm-5.2' },
)
