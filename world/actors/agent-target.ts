import { basename } from 'node:path/posix'
import type { Env } from '../../src/ports.ts'
import type { ApiName } from '../../src/protocol/api.ts'
import { OPENAI_HOST } from '../providers/mock-provider.ts'

// Independent of the factory's harnesses, so that the two implementations do not share a bug.

/** Where an agent that is not Claude Code sends its requests. */
export interface AgentTarget {
  api: ApiName
  /** Includes `/v1`. */
  baseUrl: string
  token: string | undefined
  model: string
}

const DIRECT_URL = `http://${OPENAI_HOST}/v1`
const CODEX_DEFAULT_MODEL = 'gpt-6.3-astra'
const APIS_BY_SDK_PACKAGE: Record<string, ApiName> = {
  '@ai-sdk/anthropic': 'anthropic-messages',
  '@ai-sdk/openai': 'openai-responses',
  '@ai-sdk/openai-compatible': 'openai-chat',
}

const listOptionValues = (argv: readonly string[], short: string, long: string): string[] =>
  argv.flatMap((argument, index) => {
    if (argument.startsWith(`${long}=`)) return [argument.slice(long.length + 1)]
    return argument === short || argument === long ? argv.slice(index + 1, index + 2) : []
  })

const getModelOption = (argv: readonly string[]): string | undefined => listOptionValues(argv, '-m', '--model').at(-1)

/** Codex reads its provider from `-c` overrides, and ignores `OPENAI_BASE_URL`. */
function resolveCodexTarget(argv: readonly string[], env: Env): AgentTarget {
  const overrides = listOptionValues(argv, '-c', '--config')
  const getOverride = (key: string) =>
    overrides
      .findLast((override) => override.startsWith(`${key}=`))
      ?.slice(key.length + 1)
      .replace(/^"|"$/g, '')
  const provider = getOverride(`model_providers.${getOverride('model_provider')}`) ?? ''
  return {
    api: 'openai-responses',
    baseUrl: /base_url="([^"]*)"/.exec(provider)?.[1] ?? DIRECT_URL,
    token: env[/env_key="([^"]*)"/.exec(provider)?.[1] ?? 'OPENAI_API_KEY'],
    model: getModelOption(argv) ?? getOverride('model') ?? CODEX_DEFAULT_MODEL,
  }
}

function resolveOpencodeTarget(argv: readonly string[], env: Env): AgentTarget {
  const config = JSON.parse(env.OPENCODE_CONFIG_CONTENT ?? '{}')
  const [providerId = '', ...modelParts] = String(getModelOption(argv) ?? config.model).split('/')
  const { npm = '', options = {} } = config.provider?.[providerId] ?? {}
  return {
    api: APIS_BY_SDK_PACKAGE[npm] ?? 'openai-responses',
    baseUrl: options.baseURL ?? DIRECT_URL,
    token: options.apiKey?.replace(/\{env:(\w+)\}/, (_: string, name: string) => env[name] ?? ''),
    model: modelParts.join('/'),
  }
}

/** Returns the target of Codex, opencode or a program that uses the OpenAI SDK, and null for any other program. */
export function resolveAgentTarget(argv: readonly string[], env: Env): AgentTarget | null {
  const program = basename(argv[0] ?? '')
  if (program === 'codex') return resolveCodexTarget(argv, env)
  if (program === 'opencode') return resolveOpencodeTarget(argv, env)
  if (program === 'claude' || !env.OPENAI_BASE_URL) return null
  const model = getModelOption(argv) ?? env.OPENAI_MODEL ?? CODEX_DEFAULT_MODEL
  return { api: 'openai-chat', baseUrl: env.OPENAI_BASE_URL, token: env.OPENAI_API_KEY, model }
}
