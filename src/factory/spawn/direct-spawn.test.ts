import { describe, expect, test } from 'vitest'
import { accountsFileSchema } from '../../protocol/accounts-file.ts'
import { routingPolicySchema } from '../policy/schema.ts'
import { settingsSchema } from '../settings/settings.ts'
import { createPolicySet } from '../workspace/snapshot.ts'
import { planSpawn } from './plan.ts'

const REPO = 'acme/project-x'
const ANTHROPIC_ONLY = { provider_lock: 'anthropic' }
const OPENAI_ONLY = { provider_lock: 'openai' }
const SONNET_ONLY = { allowed_patterns: ['claude-sonnet-*'] }
const GATEWAY_ONLY = { forbid_direct_bypass: true }

/** Returns the refusal reason of a spawn in an enforced repository under one guardrail, or else the plan's kind. */
function evaluateCommand(commandLine, action, { settings = {}, accounts = [], env = {}, ...intent } = {}) {
  const parsedSettings = {
    ...settingsSchema.parse({ repos: { [REPO]: {} }, gateway_enforced_repos: [REPO], ...settings }),
    ...accountsFileSchema.parse({ accounts }),
  }
  const { result } = planSpawn(
    { argv: commandLine.split(' '), invocationMode: 'agentic', principal: 'implementer', ...intent },
    { settings: parsedSettings, repo: parsedSettings.repos[REPO], canonical: REPO, env },
    { state: 'ok', set: createPolicySet(1, [routingPolicySchema.parse({ id: 'limits', guardrail: true, action })]) },
  )
  return result.refusal?.reason ?? result.kind
}

const buildAccount = (provider, base_url) => ({ id: provider, provider, base_url, api_key_env: 'ACCOUNT_KEY' })
const LOOPBACK_ACCOUNTS = [
  buildAccount('anthropic', 'http://127.0.0.1:1'),
  buildAccount('zai-harness', 'http://127.0.0.1:2'),
]

describe('a guardrail judges everything that the command line and environment of a direct spawn reveal', () => {
  // biome-ignore format: one case per line
  test.each([
    ['a fallback model', 'claude --model sonnet --fallback-model opus', SONNET_ONLY, {}],
    ['one of several fallback models', 'claude --model sonnet --fallback-model=sonnet,haiku', SONNET_ONLY, {}],
    ['the plan mode of opusplan', 'claude --model opusplan', SONNET_ONLY, {}],
    ['an alias that only the settings redefine', 'claude --model opus', SONNET_ONLY, { settings: { model_aliases: { opus: 'claude-sonnet-5-6' } } }],
    ['a default that only the settings redefine', 'claude', SONNET_ONLY, { settings: { model_aliases: { default: 'claude-sonnet-5-6' } } }],
    ['a base URL of no known provider', 'claude', ANTHROPIC_ONLY, { env: { ANTHROPIC_BASE_URL: 'https://llm.example/anthropic' } }],
    ['a base URL that differs by its port', 'claude', ANTHROPIC_ONLY, { accounts: LOOPBACK_ACCOUNTS, env: { ANTHROPIC_BASE_URL: 'http://127.0.0.1:2' } }],
    ["opencode's base URL", 'opencode run -m anthropic/x', ANTHROPIC_ONLY, { env: { ANTHROPIC_BASE_URL: 'https://api.z.ai/api/anthropic' } }],
    ['a cloud provider', 'claude', ANTHROPIC_ONLY, { env: { CLAUDE_CODE_USE_BEDROCK: '1' } }],
    ['an OpenAI API', 'python agent.py', ANTHROPIC_ONLY, { api: 'openai-chat' }],
    ['Codex behind a wrapper', 'timeout 60 codex exec', ANTHROPIC_ONLY, {}],
    ['Codex under the harness claude', 'codex exec', ANTHROPIC_ONLY, { harness: 'claude' }],
    ['a local provider of Codex', 'codex exec --oss', OPENAI_ONLY, {}],
    ['a configured provider of Codex', 'codex exec -c model_provider="zai"', OPENAI_ONLY, {}],
    ['a provider that Codex ignores', 'codex exec', { provider_lock: 'zai-harness' }, { provider: 'zai', invocationMode: 'one-shot' }],
  ])('refuses %s', (_name, commandLine, action, options) => {
    expect(evaluateCommand(commandLine, action, options)).toBe('guardrail-violation')
  })

  // biome-ignore format: one case per line
  test.each([
    ['an allowed fallback model', 'claude --model sonnet --fallback-model claude-sonnet-4-5', SONNET_ONLY, {}],
    ['the base URL of an allowed account', 'claude', ANTHROPIC_ONLY, { accounts: LOOPBACK_ACCOUNTS, env: { ANTHROPIC_BASE_URL: 'http://127.0.0.1:1/' } }],
    ['a cloud provider that is switched off', 'claude', ANTHROPIC_ONLY, { env: { CLAUDE_CODE_USE_BEDROCK: '0' } }],
    ['Claude Code behind a wrapper', 'timeout 60 claude', ANTHROPIC_ONLY, {}],
    ['Codex behind a wrapper', 'timeout 60 codex exec', OPENAI_ONLY, {}],
  ])('allows %s', (_name, commandLine, action, options) => {
    expect(evaluateCommand(commandLine, action, options)).toBe('direct')
  })
})

test.each([
  ['timeout 60 codex exec', {}, 'direct-bypass-forbidden'],
  ['npx opencode run', {}, 'direct-bypass-forbidden'],
  ['codex exec', { harness: 'generic' }, 'direct-bypass-forbidden'],
  ['claude', { harness: 'opencode' }, 'direct-bypass-forbidden'],
  ['timeout 60 claude', { api: 'openai-chat' }, 'direct-bypass-forbidden'],
  ['timeout 60 claude', {}, 'bound'],
  ['npx opencode run', { harness: 'opencode' }, 'bound'],
  ['agent --name codex', { harness: 'generic' }, 'bound'],
])('a gateway spawn whose agent would ignore the gateway counts as direct: %s %o', (commandLine, options, expected) => {
  expect(evaluateCommand(commandLine, GATEWAY_ONLY, { provider: 'gateway', ...options })).toBe(expected)
})

test("a direct z.ai spawn never gets an account's key", () => {
  const accounts = [{ ...LOOPBACK_ACCOUNTS[1], api_key_env: 'ZAI_API_KEY' }]
  const evaluateCommandWithEnv = (env) => evaluateCommand('claude', {}, { provider: 'zai', accounts, env })
  expect(evaluateCommandWithEnv({ ZAI_API_KEY: 'account' })).toBe('zai-key-missing')
  expect(evaluateCommandWithEnv({ ZAI_API_KEY: 'account', ZAI_CODING_PLAN_KEY: 'local' })).toBe('direct')
})
