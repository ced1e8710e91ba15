import type { Env } from '../../ports.ts'
import { PROVIDER_DEFAULTS } from '../../protocol/account.ts'
import { MIN_TOKEN_LENGTH } from '../../protocol/tokens.ts'
import { buildEndpointEnv } from '../harnesses/claude-code.ts'
import type { SpawnHost } from './host.ts'

const PRIVILEGED_TOKEN_VARIABLES = [
  'HYDRAFLOW_OPERATOR_TOKEN',
  'HYDRAFLOW_GATEWAY_CONTROL_TOKEN',
  'GATEWAY_CONTROL_TOKEN',
  'GATEWAY_OPERATOR_TOKEN',
  'GATEWAY_READ_TOKEN',
]
const PRIVILEGED_TOKEN_PATTERN = /(?:hfop|hfgwctl)_[\w-]{43}/

// `ANTHROPIC_*` variables are allowlisted, so that credential variables added by later CLI versions are also removed.
const PROVIDER_VARIABLE_PATTERNS = [
  /^ANTHROPIC_(?!.*MODEL|BETAS$|LOG$)/,
  /^CLAUDE_CODE_(?:USE|SKIP)_(?:BEDROCK|VERTEX|FOUNDRY|MANTLE|GATEWAY|ANTHROPIC_)/,
  /^CLAUDE_(?:\w*_)?(?:OAUTH|API_KEY|CREDS|CREDENTIAL$|KEY_HELPER|TOKEN(?:$|_FILE))/,
  /^AWS_BEARER_TOKEN_BEDROCK$/,
  /^(?:HYDRAFLOW_)?(?:Z_?AI|ZHIPU|ZHIPUAI|GLM|OPENROUTER|KIMI|MOONSHOT|OPENAI|AZURE_OPENAI|CODEX|GEMINI|DEEPSEEK|DASHSCOPE|QWEN|MISTRAL|GROQ|XAI|TOGETHER|FIREWORKS|COHERE|PERPLEXITY|CEREBRAS|MINIMAX)_(?:\w*_)?(?:KEY|TOKEN|BASE_URL)$/,
  /^GOOGLE_(?:GENERATIVE_AI_)?API_KEY$/,
]

const ZAI_BASE_URL = PROVIDER_DEFAULTS['zai-harness'].base_url
const ZAI_KEY_VARIABLES = ['ZAI_API_KEY', 'ZAI_CODING_PLAN_KEY']

export type ChildEnv = Record<string, string>

const omitVariables = (env: Env, shouldOmit: (name: string, value: string) => boolean): ChildEnv =>
  Object.fromEntries(
    Object.entries(env).filter(
      (entry): entry is [string, string] => entry[1] !== undefined && !shouldOmit(entry[0], entry[1]),
    ),
  )

/**
 * Returns `env` without `GATEWAY_*` variables, without the variables that an account's `api_key_env` names, and without
 * hfroute's tokens, which are also matched by value.
 */
export function getInheritableEnv({ env, settings }: Pick<SpawnHost, 'env' | 'settings'>): ChildEnv {
  const secretNames = new Set([
    ...PRIVILEGED_TOKEN_VARIABLES,
    ...settings.accounts.map(({ api_key_env }) => api_key_env),
  ])
  const tokens = PRIVILEGED_TOKEN_VARIABLES.map((name) => env[name]?.trim() ?? '').filter(
    (token) => token.length >= MIN_TOKEN_LENGTH,
  )
  const containsToken = (value: string) =>
    PRIVILEGED_TOKEN_PATTERN.test(value) || tokens.some((token) => value.includes(token))
  return omitVariables(
    env,
    (name, value) => name.startsWith('GATEWAY_') || secretNames.has(name) || containsToken(value),
  )
}

export const omitProviderVariables = (env: Env): ChildEnv =>
  omitVariables(env, (name) => PROVIDER_VARIABLE_PATTERNS.some((pattern) => pattern.test(name)))

/** Returns the key for direct z.ai spawns, or `''`. A variable that an account names is the gateway's alone. */
export const getLocalZaiKey = ({ env, settings }: SpawnHost): string =>
  ZAI_KEY_VARIABLES.filter((name) => !settings.accounts.some(({ api_key_env }) => api_key_env === name))
    .map((name) => env[name]?.trim())
    .find(Boolean) ?? ''

/** Variables that connect the Claude CLI directly to z.ai, with the key in `host.env`. */
export const buildDirectZaiEnv = (host: SpawnHost): ChildEnv =>
  buildEndpointEnv(host.env.HYDRAFLOW_ZAI_HARNESS_BASE_URL || ZAI_BASE_URL, getLocalZaiKey(host))

/** Variables that exempt the host of `baseUrl` from an inherited forward proxy. */
export function buildNoProxyEnv(env: Env, baseUrl: string): ChildEnv {
  const host = new URL(baseUrl).hostname
  return {
    NO_PROXY: appendNoProxyHost(env.NO_PROXY || env.no_proxy, host),
    no_proxy: appendNoProxyHost(env.no_proxy || env.NO_PROXY, host),
  }
}

function appendNoProxyHost(list: string | undefined, host: string): string {
  if (!list?.trim()) return host
  // `*` is a wildcard only when it is the entire value.
  return list.trim() === '*' || list.split(/[\s,]+/).includes(host) ? list : `${list},${host}`
}
