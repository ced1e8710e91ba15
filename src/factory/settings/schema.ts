import * as z from 'zod'
import type { Account } from '../../protocol/account.ts'
import { isValidBaseUrl } from '../../protocol/accounts-file.ts'
import { LEGACY_PROVIDERS, MAX_MODEL_LENGTH } from '../../protocol/model.ts'
import {
  parseCanonicalRepository,
  parseRepositoryPattern,
  REPO_CLASSES,
  toRepositorySlug,
} from '../../protocol/repo.ts'
import { createBoundedStringSchema, normalizeName } from '../../protocol/text.ts'

export const SPAWN_PROVIDERS = ['claude', 'gateway', 'zai', 'openrouter', 'kimi'] as const
export type SpawnProvider = (typeof SPAWN_PROVIDERS)[number]

/** The model id that Claude Code 2.1.358 sends for each alias. */
export const DEFAULT_MODEL_ALIASES: Readonly<Record<string, string>> = {
  default: 'claude-opus-5-6',
  best: 'claude-opus-5-6',
  opus: 'claude-opus-5-6',
  sonnet: 'claude-sonnet-5-6',
  opusplan: 'claude-sonnet-5-6',
  haiku: 'claude-haiku-5-5',
  fable: 'claude-fable-5-2',
}

const modelIdSchema = z.string().trim().pipe(createBoundedStringSchema(MAX_MODEL_LENGTH))

/** The table has a null prototype, so that a key such as `constructor` resolves to undefined. */
const createLookupTable = <Value>(entries: Iterable<[string, Value]>): Readonly<Record<string, Value>> =>
  Object.setPrototypeOf(Object.fromEntries(entries), null)

const EMPTY_TABLE = createLookupTable<never>([])

/** Schema for a record with normalized keys. Two keys that normalize to the same name are rejected. */
const createNormalizedTableSchema = <Value extends z.ZodType>(value: Value) =>
  z.record(z.string(), value).transform((table, context) => {
    const normalized = new Map<string, z.output<Value>>()
    for (const [key, member] of Object.entries(table)) {
      if (normalized.has(normalizeName(key)))
        context.addIssue(createSchemaIssue([key], 'is given twice, in two spellings', 'keep one'))
      normalized.set(normalizeName(key), member)
    }
    return createLookupTable(normalized)
  })

const createSchemaIssue = (path: string[], message: string, hint: string) =>
  ({ code: 'custom', path, message, params: { hint } }) as const

const repoSchema = z
  .strictObject({
    gateway_repo_class: z.enum(REPO_CLASSES).default('personal'),
    repo_provider: z.enum(['claude', 'gateway', 'zai']).default('claude'),
    repo_model: z.string().trim().max(MAX_MODEL_LENGTH).default(''),
    gateway_capture_bodies: z.boolean().default(false),
    gateway_policy_workspace_enabled: z.boolean().default(true),
    role_providers: createNormalizedTableSchema(z.enum(SPAWN_PROVIDERS)).default(() => EMPTY_TABLE),
  })
  .superRefine((repo, context) => {
    if (!repo.gateway_capture_bodies || repo.gateway_repo_class === 'hydraflow') return
    const hint = 'turn it off, or set gateway_repo_class to hydraflow'
    context.addIssue(createSchemaIssue(['gateway_capture_bodies'], 'needs the class hydraflow', hint))
  })

/** Per-repository settings, with the canonical `name` and the `slug`. */
export type RepoSettings = z.output<typeof repoSchema> & { name: string; slug: string }

const reposSchema = z.record(z.string(), repoSchema).transform((table, context) => {
  const bySlug = new Map<string, RepoSettings>()
  for (const [key, repoFields] of Object.entries(table)) {
    const [name, slug] = [parseCanonicalRepository(key), toRepositorySlug(key)]
    const conflicting = bySlug.get(slug)
    if (!name) context.addIssue(createSchemaIssue([key], 'is not a repository name', 'write it as owner/repo'))
    else if (conflicting)
      context.addIssue(createSchemaIssue([key], `shares the directory ${slug} with ${conflicting.name}`, 'keep one'))
    else bySlug.set(slug, { name, slug, ...repoFields })
  }
  return createLookupTable([...bySlug.values()].map((repo) => [repo.name, repo]))
})

const repositoryPatternSchema = z.string().transform((text, context) => {
  const pattern = parseRepositoryPattern(text)
  if (!pattern)
    context.addIssue(createSchemaIssue([], 'is not a repository name or glob', 'write owner/repo or owner/*'))
  return pattern ?? z.NEVER
})

const fileSchema = z.strictObject({
  /** The path of the JSON Schema, which only editors read. */
  $schema: z.string().optional(),
  repos: reposSchema,
  gateway_enforcement_canary_repo: z.string().default(''),
  gateway_enforced_repos: z.array(repositoryPatternSchema).default(() => []),
  gateway_base_url: z
    .string()
    .trim()
    .refine(isValidBaseUrl, 'must be an http:// or https:// URL with no user, query or fragment')
    .transform((url) => url.replace(/(?<!\/)\/+$/, ''))
    .default('http://127.0.0.1:8080'),
  gateway_accounts: z.array(z.enum(LEGACY_PROVIDERS)).optional(),
  gateway_accounts_file: z.string().trim().default(''),
  gateway_key_ttl_seconds: z.int().min(60).max(86_400).default(3660),
  gateway_route_shadow_enabled: z.boolean().default(true),
  gateway_policy_workspace_enabled: z.boolean().default(true),
  dashboard_host: z.string().trim().min(1).default('127.0.0.1'),
  /** 0 selects an ephemeral port. */
  dashboard_port: z.int().min(0).max(65_535).default(5555),
  model_aliases: createNormalizedTableSchema(modelIdSchema)
    .transform((configuredAliases) =>
      createLookupTable(Object.entries({ ...DEFAULT_MODEL_ALIASES, ...configuredAliases })),
    )
    .prefault({}),
  gateway_fleet_ratchet_enabled: z.boolean().default(false),
  role_providers: createNormalizedTableSchema(z.enum(SPAWN_PROVIDERS)).prefault({}),
  credit_failover_model: modelIdSchema.default('glm-5.2'),
})

export const settingsSchema = fileSchema.transform((settings) => ({
  ...settings,
  gateway_accounts: settings.gateway_accounts ?? (settings.gateway_accounts_file ? [] : [...LEGACY_PROVIDERS]),
  /** The entries of `gateway_accounts_file` in file order, which `readSettings` fills in. */
  accounts: [] as readonly Account[],
}))

export type Settings = z.output<typeof settingsSchema>
/** The content of `hfroute.json` before defaults are applied. */
export type SettingsInput = z.input<typeof settingsSchema>
