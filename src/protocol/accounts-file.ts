import * as z from 'zod'
import {
  ACCOUNT_ID_PATTERN,
  type Account,
  AUTH_STYLES,
  isLegacyAccountId,
  MAX_ACCOUNTS,
  PROVIDER_DEFAULTS,
} from './account.ts'
import { API_NAMES } from './api.ts'
import { MAX_MODEL_LENGTH, providerSchema } from './model.ts'
import { parseCanonicalRepository, parseRepository } from './repo.ts'
import { findSecret } from './secrets.ts'
import { createBoundedStringSchema, normalizeName } from './text.ts'

const MAX_GLOBS = 1000
const MAX_PATH_LENGTH = 4096
const MAX_HEADER_VALUE_LENGTH = 1024
// Upper case only: a lower-case or mixed-case value is more likely to be a pasted key, which views would then show.
const VARIABLE_NAME_PATTERN = /^[A-Z_][A-Z0-9_]{0,127}$/
const HFROUTE_TOKEN_VARIABLE_PATTERN =
  /^(?:GATEWAY|HYDRAFLOW)_\w*(?:CONTROL|OPERATOR|READ)_TOKEN$|^GATEWAY_DATABASE_URL$/
const HEADER_NAME_PATTERN = /^[\w!#$%&'*+.^`|~-]+$/
const RESERVED_HEADER_PATTERN =
  /^(?:(?:proxy-)?authorization|(?:x-)?api-key|host|content-.*|accept-encoding|connection|keep-alive|te|trailer|transfer-encoding|upgrade|expect)$/i

/** Options for a refinement. No message quotes the value, which may be a key that was pasted by mistake. */
const describeProblem = (message: string, hint: string) => ({ message, params: { hint }, abort: true })

/** Returns true for an http or https URL that has no user, query or fragment. */
export function isValidBaseUrl(text: string): boolean {
  const url = /^https?:\/\/[^?#\s]+$/i.test(text) ? URL.parse(text) : null
  return url !== null && !url.username && !url.password
}

function createEntrySchema() {
  const nonSecretSchema = z
    .string()
    .refine(
      (text) => !findSecret(text),
      describeProblem('contains a credential', 'keep the key in the variable api_key_env, or in the file api_key_file'),
    )

  const repositoryGlobSchema = z
    .string()
    .transform((text) => parseRepository(text) ?? normalizeName(text).replace(/\.git$/, ''))
    .refine(
      (glob) => glob === '*' || parseCanonicalRepository(glob.replace(/[*?]|\[[^\]]{1,64}\]/g, 'x')) !== null,
      describeProblem('is neither owner/repo nor a glob of that form', 'write acme/api or "acme/*"'),
    )

  const headersSchema = z.record(z.string(), nonSecretSchema).check(({ value: headers, issues }) => {
    const seenNames = new Set<string>()
    for (const [name, value] of Object.entries(headers)) {
      const addIssue = (message: string, hint: string) =>
        issues.push({ code: 'custom', input: null, path: [name], message, params: { hint } })
      if (!HEADER_NAME_PATTERN.test(name)) addIssue('is not a valid header name', 'use letters, digits and hyphens')
      else if (RESERVED_HEADER_PATTERN.test(name)) addIssue('is set by the gateway', 'remove it')
      else if (seenNames.has(name.toLowerCase())) addIssue('is repeated', 'header names are case-insensitive')
      else if (!/^[ -~]+$/.test(value) || value.length > MAX_HEADER_VALUE_LENGTH)
        addIssue(`must be 1 to ${MAX_HEADER_VALUE_LENGTH} printable ASCII characters`, 'copy the value again')
      seenNames.add(name.toLowerCase())
    }
  })

  return z.strictObject({
    id: nonSecretSchema
      .refine(
        (id) => ACCOUNT_ID_PATTERN.test(id),
        describeProblem('is not a valid id', 'use up to 64 lower-case letters, digits, dots, hyphens and underscores'),
      )
      .refine((id) => !isLegacyAccountId(id), describeProblem('starts with legacy-, which is reserved', 'rename it')),
    provider: z.string().trim().toLowerCase().pipe(providerSchema),
    api_key_env: nonSecretSchema
      .refine(
        (name) => VARIABLE_NAME_PATTERN.test(name),
        describeProblem(
          'must be the name of an environment variable',
          'write an upper-case name, with no $, not the key',
        ),
      )
      .refine(
        (name) => !HFROUTE_TOKEN_VARIABLE_PATTERN.test(name),
        describeProblem("names one of hfroute's own secrets", "name the variable that holds the provider's key"),
      )
      .optional(),
    api_key_file: nonSecretSchema.min(1).max(MAX_PATH_LENGTH).optional(),
    base_url: nonSecretSchema
      .refine(
        isValidBaseUrl,
        describeProblem(
          'must be an http or https URL with no user, query or fragment',
          'for example https://api.anthropic.com or https://api.openai.com/v1',
        ),
      )
      .optional(),
    apis: z.array(z.enum(API_NAMES)).min(1).optional(),
    // Checked before the enum, whose error would quote a pasted `Bearer <key>`.
    auth: z
      .string()
      .trim()
      .toLowerCase()
      .refine(
        (auth) => (AUTH_STYLES as readonly string[]).includes(auth),
        describeProblem(
          `must be ${AUTH_STYLES.join(' or ')}`,
          'it names the header style; the key goes in api_key_env',
        ),
      )
      .pipe(z.enum(AUTH_STYLES))
      .optional(),
    headers: headersSchema.optional(),
    models: z
      .array(nonSecretSchema.pipe(createBoundedStringSchema(MAX_MODEL_LENGTH)))
      .min(1)
      .max(MAX_GLOBS)
      .optional(),
    // An empty list is an error, because it could mean either every repository or none.
    repo_ids: z.array(repositoryGlobSchema).min(1).max(MAX_GLOBS).optional(),
    billing: z.enum(['metered', 'flat_rate']).optional(),
    max_concurrent_requests: z.int().min(1).optional(),
  })
}

export type AccountInput = z.input<ReturnType<typeof createEntrySchema>>
type AccountEntry = z.output<ReturnType<typeof createEntrySchema>>

const getProviderDefaults = (provider: string) =>
  Object.hasOwn(PROVIDER_DEFAULTS, provider) ? PROVIDER_DEFAULTS[provider as keyof typeof PROVIDER_DEFAULTS] : null

function findEntryProblem(entry: AccountEntry): [field: keyof AccountEntry, message: string, hint: string] | null {
  if (entry.api_key_env === undefined && entry.api_key_file === undefined)
    return ['id', 'has neither api_key_env nor api_key_file', 'add one of them']
  if (entry.api_key_env !== undefined && entry.api_key_file !== undefined)
    return ['api_key_file', 'cannot be combined with api_key_env', 'remove one of them']
  const defaults = getProviderDefaults(entry.provider)
  const missingFields = (['base_url', 'apis', 'models'] as const).filter((field) => !entry[field] && !defaults)
  if (missingFields.length > 0) {
    const hint = `add them, or use one of ${Object.keys(PROVIDER_DEFAULTS).join(', ')}`
    return ['provider', `has no defaults, so the account needs ${missingFields.join(', ')}`, hint]
  }
  const apis: readonly string[] = entry.apis ?? defaults?.apis ?? []
  const isMessagesAccount = apis.includes('anthropic-messages')
  if (isMessagesAccount && apis.some((api) => api !== 'anthropic-messages'))
    return ['apis', "mixes Anthropic's API with OpenAI's", 'define one account for each']
  if (isMessagesAccount && /\/v1(?:\/messages)?\/*$/.test(entry.base_url ?? ''))
    return ['base_url', 'must not include /v1 for anthropic-messages', 'remove it: clients add /v1/messages']
  if (!entry.base_url && isMessagesAccount !== (defaults?.apis[0] === 'anthropic-messages'))
    return ['apis', "is not served at the provider's default base_url", 'add base_url']
  return null
}

function applyDefaults(entry: AccountEntry): Account {
  const account = { ...getProviderDefaults(entry.provider), ...entry } as Account
  return {
    ...account,
    auth: account.auth ?? (account.apis.includes('anthropic-messages') ? 'x-api-key' : 'bearer'),
    api_key_env: entry.api_key_env ?? null,
    api_key_file: entry.api_key_file ?? null,
    headers: entry.headers ?? {},
    repo_ids: entry.repo_ids ?? [],
    billing: entry.billing ?? 'metered',
    max_concurrent_requests: entry.max_concurrent_requests ?? null,
  }
}

/**
 * The accounts file. Its output has the accounts in file order, with the defaults applied. The entry schema is built on
 * first use, so that a spawn without an accounts file does not pay for it.
 */
export const accountsFileSchema = z
  .strictObject({ accounts: z.array(z.lazy(createEntrySchema)).max(MAX_ACCOUNTS) })
  .check(({ value: { accounts }, issues }) => {
    const seenIds = new Set<string>()
    for (const [index, entry] of accounts.entries()) {
      const problem = seenIds.has(entry.id)
        ? ['id', 'is repeated', 'give each account its own id']
        : findEntryProblem(entry)
      seenIds.add(entry.id)
      if (!problem) continue
      const [field = '', message, hint] = problem
      issues.push({ code: 'custom', input: null, path: ['accounts', index, field], message, params: { hint } })
    }
  })
  .transform(({ accounts }) => ({ accounts: accounts.map(applyDefaults) }))
