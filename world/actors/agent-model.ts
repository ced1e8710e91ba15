import type { Env } from '../../src/ports.ts'

// Independent of the factory's alias handling, so that the two implementations do not share a bug.
const FAMILY_BY_ALIAS: Record<string, string> = {
  default: 'OPUS',
  best: 'OPUS',
  opus: 'OPUS',
  sonnet: 'SONNET',
  opusplan: 'SONNET',
  haiku: 'HAIKU',
  fable: 'FABLE',
}
const MODEL_BY_FAMILY: Record<string, string> = {
  OPUS: 'claude-opus-5-6',
  SONNET: 'claude-sonnet-5-6',
  HAIKU: 'claude-haiku-5-5',
  FABLE: 'claude-fable-5-2',
}
const RETIRED_OPUS_PATTERN = /^claude-opus-4-(?:0|1|20250514|1-20250805)$/

/** Returns the model id that Claude Code sends in the request body for `name`. */
export function expandModel(name: string, env: Env): string {
  const baseName = name.trim().replace(/\[1m\]$/i, '')
  const isRemapped = RETIRED_OPUS_PATTERN.test(baseName) && !env.CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP
  const alias = isRemapped ? 'opus' : baseName.toLowerCase()
  if (!Object.hasOwn(FAMILY_BY_ALIAS, alias)) return baseName
  const family = FAMILY_BY_ALIAS[alias] as string
  return (env[`ANTHROPIC_DEFAULT_${family}_MODEL`] || (MODEL_BY_FAMILY[family] as string)).replace(/\[1m\]$/i, '')
}

/** The last `--model` flag in `argv` takes precedence, then `ANTHROPIC_MODEL`. */
export function resolveMainModel(argv: readonly string[], env: Env): string {
  let flagValue: string | undefined
  for (let index = 1; index < argv.length && argv[index] !== '--'; index++) {
    if (argv[index] === '--model') flagValue = argv[++index]
    else if (argv[index]?.startsWith('--model=')) flagValue = argv[index]?.slice('--model='.length)
  }
  return expandModel(flagValue || env.ANTHROPIC_MODEL || 'default', env)
}

/** Resolves `requestedModel`, unless `CLAUDE_CODE_SUBAGENT_MODEL_FORCE` overrides it. */
export function resolveSubagentModel(requestedModel: string, env: Env): string {
  const forcedModel = env.CLAUDE_CODE_SUBAGENT_MODEL_FORCE === '1' ? env.CLAUDE_CODE_SUBAGENT_MODEL : undefined
  return expandModel(forcedModel ?? requestedModel, env)
}
