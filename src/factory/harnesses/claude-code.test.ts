import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { DEFAULT_MODEL_ALIASES } from '../settings/schema.ts'
import { claudeCodeHarness } from './claude-code.ts'

const { getRequestedModel, setRequestedModel } = claudeCodeHarness

test.each([
  ['claude -p hi', '', 'claude -p hi --model new'],
  ['claude --model a -p hi', 'a', 'claude --model new -p hi'],
  ['claude --model=a -p hi --model b', 'b', 'claude -p hi --model new'],
  ['claude --model a --model=b -p hi', 'b', 'claude --model new -p hi'],
  ['claude --fallback-model a --model-x b', '', 'claude --fallback-model a --model-x b --model new'],
  ['claude -p --model', '', 'claude -p --model new'],
  ['claude -p -- --model a', '', 'claude -p --model new -- --model a'],
  ['runuser -u bot -- /bin/claude --model a -- hi', 'a', 'runuser -u bot -- /bin/claude --model new -- hi'],
  ['npx agent -- --model a', 'a', 'npx agent -- --model new'],
])('%s names "%s", and a rewrite gives %s', (line, model, rewritten) => {
  expect(getRequestedModel(line.split(' '))).toBe(model)
  expect(setRequestedModel(line.split(' '), 'new').join(' ')).toBe(rewritten)
})

test('a rewrite leaves exactly one model, and every other argument in order', async () => {
  const argumentGroup = fc.constantFrom(['--model', 'a'], ['--model=b'], ['-p'], ['a prompt'], [''], ['--models'])
  await fc.assert(
    fc.property(fc.array(argumentGroup), (argumentGroups) => {
      const rewritten = setRequestedModel(['claude', ...argumentGroups.flat()], 'new')
      const others = argumentGroups.filter(([argument]) => !/^--model(=|$)/.test(argument)).flat()
      expect(getRequestedModel(rewritten)).toBe('new')
      expect(rewritten.toSpliced(rewritten.indexOf('--model'), 2)).toEqual(['claude', ...others])
    }),
    { seed: 5 },
  )
})

const buildBoundEnv = (env, binding) =>
  claudeCodeHarness.buildLaunchConfig({
    argv: ['claude'],
    env,
    aliases: DEFAULT_MODEL_ALIASES,
    binding: { model: 'claude-sonnet-5-6', modelChanged: false, additionalModels: [], ...binding },
  }).env

test('an inherited long context is kept only if the model is unchanged', () => {
  const env = { ANTHROPIC_MODEL: 'sonnet[1m]' }
  expect(buildBoundEnv(env, {}).ANTHROPIC_MODEL).toBe('claude-sonnet-5-6[1m]')
  expect(buildBoundEnv(env, { model: 'glm-5', modelChanged: true }).ANTHROPIC_MODEL).toBe('glm-5')
})

test('an inherited web search model is pinned, unless it is an additional model', () => {
  const env = { CLAUDE_CODE_WEB_SEARCH_MODEL: 'haiku' }
  expect(buildBoundEnv(env, {}).CLAUDE_CODE_WEB_SEARCH_MODEL).toBe('claude-sonnet-5-6')
  const additionalModels = ['claude-haiku-5-5']
  expect(buildBoundEnv(env, { additionalModels }).CLAUDE_CODE_WEB_SEARCH_MODEL).toBe('claude-haiku-5-5')
})

test('only the aliases that expand to an additional model are not pinned', () => {
  const env = buildBoundEnv({ ANTHROPIC_MODEL: 'haiku' }, { additionalModels: ['claude-haiku-5-5'] })
  expect(env).toMatchObject({
    ANTHROPIC_MODEL: 'claude-sonnet-5-6',
    ANTHROPIC_DEFAULT_OPUS_MODEL: 'claude-sonnet-5-6',
    ANTHROPIC_DEFAULT_HAIKU_MODEL: 'claude-haiku-5-5',
    ANTHROPIC_SMALL_FAST_MODEL: 'claude-haiku-5-5',
  })
  expect(env).not.toHaveProperty('CLAUDE_CODE_SUBAGENT_MODEL_FORCE')
})
