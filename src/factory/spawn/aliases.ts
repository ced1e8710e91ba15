import type { CAPABILITIES, Requirement } from '../../protocol/model.ts'
import { normalizeName } from '../../protocol/text.ts'
import type { ModelAliases } from '../harnesses/harness.ts'

export type Capability = (typeof CAPABILITIES)[number]

export const LONG_CONTEXT_SUFFIX = '[1m]'

export const CODEX_ALIAS = 'codex'
/** The model that Codex 0.182.0 uses by default. */
export const CODEX_DEFAULT_MODEL = 'gpt-6.3-astra'

export const hasLongContext = (model: string): boolean => normalizeName(model).endsWith(LONG_CONTEXT_SUFFIX)

/** Removes `LONG_CONTEXT_SUFFIX` from `model`. The suffix selects a long context and is not part of the model id. */
export const stripContextSuffix = (model: string): string =>
  hasLongContext(model) ? model.trim().slice(0, -LONG_CONTEXT_SUFFIX.length).trim() : model.trim()

export function getModelRequirement(model: string, capability: Capability = 'balanced'): Requirement {
  const value = stripContextSuffix(model)
  const name = normalizeName(value)
  if (name === '' || name === 'default') return { kind: 'capability', value: capability }
  if (name === 'opus' || name === 'best') return { kind: 'literal_family', value: 'claude-opus' }
  if (name === 'sonnet' || name === 'opusplan') return { kind: 'literal_family', value: 'claude-sonnet' }
  return { kind: 'concrete_model', value }
}

/** Returns the concrete id for `model`, which is `model` itself unless it is an alias. */
export function expandAlias(model: string, aliases: ModelAliases): string {
  const alias = normalizeName(stripContextSuffix(model))
  const defaultModel = alias === CODEX_ALIAS ? CODEX_DEFAULT_MODEL : model
  return stripContextSuffix((Object.hasOwn(aliases, alias) && aliases[alias]) || defaultModel)
}
