import { expect, test } from 'vitest'
import { getProviderForModel, hasAnthropicProvenance, requirementSchema, satisfiesFamily } from './model.ts'

test('only an id that starts with glm maps to the z.ai provider', () => {
  expect([' GLM-5.3', 'claude-glm', 'kimi-k2'].map(getProviderForModel)).toEqual([
    'zai-harness',
    'anthropic',
    'anthropic',
  ])
})

test.each([
  ['Claude-Opus-4-8', true],
  ['anthropic.claude-opus-4-8', true],
  ['global.anthropic.claude-opus-4-8', true],
  ['u.anthropic.claude-opus-4-8', false],
  ['ninechars.anthropic.claude-opus-4-8', false],
  ['zai.claude-opus-4-8', false],
  ['claude-opus-deepseek', false],
  ['opus', false],
])('provenance of %s is %s', (model, expected) => {
  expect(hasAnthropicProvenance(model)).toBe(expected)
  expect(satisfiesFamily(' Claude-Opus', model)).toBe(expected)
  expect(satisfiesFamily('claude-sonnet', model)).toBe(false)
})

test("a requirement's length is counted in code points", () => {
  const isValid = (value) => requirementSchema.safeParse({ kind: 'concrete_model', value }).success

  expect(['', '🚀'.repeat(64), '🚀'.repeat(65)].map(isValid)).toEqual([false, true, false])
})
