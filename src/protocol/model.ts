import * as z from 'zod'
import { createBoundedStringSchema, normalizeName } from './text.ts'

/** Any lower-case name. `PROVIDER_DEFAULTS` lists those that have a default URL, APIs and models. */
export type Provider = string

export const providerSchema = z.string().refine((name) => /^[a-z0-9][a-z0-9._-]{0,63}$/.test(name), {
  message: 'is not a valid provider name',
  params: { hint: 'use up to 64 lower-case letters, digits, dots, hyphens and underscores' },
})

/** The providers that a pair of `GATEWAY_*` variables can configure without an accounts file. */
export const LEGACY_PROVIDERS = ['anthropic', 'zai-harness'] as const
export type LegacyProvider = (typeof LEGACY_PROVIDERS)[number]

export const FAMILIES = ['claude-opus', 'claude-sonnet'] as const
/** Only this provider can satisfy a literal family. */
export const FAMILY_PROVIDER = 'anthropic'
export const CAPABILITIES = ['balanced', 'high-reasoning'] as const
export const REQUIREMENT_KINDS = ['literal_family', 'capability', 'concrete_model'] as const
export type RequirementKind = (typeof REQUIREMENT_KINDS)[number]

export const MAX_REQUIREMENT_LENGTH = 64
export const MAX_MODEL_LENGTH = 128
export const MAX_EXTRA_MODELS = 16

export interface Requirement {
  kind: RequirementKind
  value: string
}

/** The allowed values of each kind. Null allows any value. */
const REQUIREMENT_VALUES: Record<RequirementKind, readonly string[] | null> = {
  literal_family: FAMILIES,
  capability: CAPABILITIES,
  concrete_model: null,
}

export const isKnownRequirement = ({ kind, value }: Requirement): boolean =>
  REQUIREMENT_VALUES[kind]?.includes(normalizeName(value)) ?? true

export const requirementSchema = z
  .strictObject({ kind: z.enum(REQUIREMENT_KINDS), value: createBoundedStringSchema(MAX_REQUIREMENT_LENGTH) })
  .check(({ value: requirement, issues }) => {
    if (isKnownRequirement(requirement)) return
    const values = [...(REQUIREMENT_VALUES[requirement.kind] ?? [])]
    issues.push({ code: 'invalid_value', values, input: requirement.value, path: ['value'] })
  })

/** Returns the normalized key by which requirements are compared. `value` itself is stored unmodified. */
export const getRequirementKey = ({ kind, value }: Requirement): string => `${kind}:${normalizeName(value)}`

/** Returns the provider of the legacy account that serves `model`. */
export const getProviderForModel = (model: string): LegacyProvider =>
  normalizeName(model).startsWith('glm') ? 'zai-harness' : 'anthropic'

export const getLegacyAccountId = (provider: Provider): string => `legacy-${provider}`

const ANTHROPIC_PREFIX_PATTERN = /^(?:(?:[a-z]{2,8}\.)?anthropic\.)?claude-/
const OTHER_VENDOR_PATTERN = /glm|qwen|deepseek|kimi/

export function hasAnthropicProvenance(model: string): boolean {
  const normalized = normalizeName(model)
  return ANTHROPIC_PREFIX_PATTERN.test(normalized) && !OTHER_VENDOR_PATTERN.test(normalized)
}

export const satisfiesFamily = (family: string, model: string): boolean =>
  hasAnthropicProvenance(model) && normalizeName(model).includes(normalizeName(family).replace('claude-', ''))
