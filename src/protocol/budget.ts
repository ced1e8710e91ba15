import * as z from 'zod'
import { parseRepository } from './repo.ts'
import { normalizeName } from './text.ts'

export const BUDGET_PERIODS = ['day', 'week', 'month', 'total'] as const
export type BudgetPeriod = (typeof BUDGET_PERIODS)[number]

export const BUDGET_DIMENSIONS = ['repo', 'principal', 'account', 'issue', 'pr'] as const
export type BudgetDimension = (typeof BUDGET_DIMENSIONS)[number]

export const MAX_BUDGETS = 2000
const MAX_LIMIT_USD = 1e12
const MAX_RATE = 1_000_000
const MAX_PATTERNS = 100
const MAX_PATTERN_LENGTH = 256

const BUDGET_ID_PATTERN = /^[a-z0-9][a-z0-9._-]{0,63}$/
const REPO_GLOB_PATTERN = /^[\w.*?[\]!-]+(?:\/[\w.*?[\]!-]+)*$/

/** Returns the canonical spelling of the IANA time zone `name`, or null if it is unknown. */
function normalizeTimeZone(name: string): string | null {
  try {
    return new Intl.DateTimeFormat('en', { timeZone: name }).resolvedOptions().timeZone
  } catch {
    return null
  }
}

/** Accepts a repository in any typed form, a slug, or a glob over either. */
function normalizeRepoPattern(text: string): string | null {
  const pattern = parseRepository(text) ?? normalizeName(text)
  return REPO_GLOB_PATTERN.test(pattern) ? pattern : null
}

const createNormalizingSchema = (normalize: (text: string) => string | null, message: string) =>
  z
    .string(message)
    .max(MAX_PATTERN_LENGTH)
    .transform((text, context) => {
      const normalized = normalize(text)
      if (!normalized) context.addIssue(message)
      return normalized ?? ''
    })

const createPatternListSchema = (normalize: (text: string) => string | null, message: string) =>
  z.array(createNormalizingSchema(normalize, message)).max(MAX_PATTERNS).default([])

const namePatternsSchema = createPatternListSchema(normalizeName, 'must be a name or a glob, and not blank')

const createIntegerSchema = (max: number) => {
  const message = `must be an integer from 1 to ${max}`
  return z.int(message).min(1, message).max(max, message)
}

const LIMIT_MESSAGE = `must be a number of US dollars from 0 to ${MAX_LIMIT_USD}`

export const budgetIdSchema = z
  .string()
  .regex(
    BUDGET_ID_PATTERN,
    'must be 1 to 64 lower-case letters, digits, ".", "_" or "-", and start with a letter or digit',
  )

/** The fields of a budget, without the rules that relate them. */
export const budgetFieldsSchema = z.strictObject({
  id: budgetIdSchema,
  limit_usd: z.number(LIMIT_MESSAGE).min(0, LIMIT_MESSAGE).max(MAX_LIMIT_USD, LIMIT_MESSAGE).nullable().default(null),
  period: z.enum(BUDGET_PERIODS).default('month'),
  time_zone: createNormalizingSchema(
    (name) => normalizeTimeZone(name.trim()),
    'must be an IANA time zone, such as Europe/Berlin',
  ).default('UTC'),
  match: z
    .strictObject({
      repo_ids: createPatternListSchema(normalizeRepoPattern, 'must be a repository or a glob, such as acme/*'),
      principal_ids: namePatternsSchema,
      account_ids: namePatternsSchema,
      models: namePatternsSchema,
    })
    .prefault({}),
  per: z.enum(BUDGET_DIMENSIONS).nullable().default(null),
  action: z.enum(['refuse', 'warn']).default('refuse'),
  alert_percents: z.array(createIntegerSchema(1000)).max(20).default([80, 100]),
  max_concurrent_requests: createIntegerSchema(MAX_RATE).nullable().default(null),
  max_requests_per_minute: createIntegerSchema(MAX_RATE).nullable().default(null),
})

export type Budget = z.output<typeof budgetFieldsSchema>
export type BudgetInput = z.input<typeof budgetFieldsSchema>

function checkLimits(budget: Omit<Budget, 'id'>, context: z.RefinementCtx): void {
  const hasRate = budget.max_concurrent_requests !== null || budget.max_requests_per_minute !== null
  if (budget.limit_usd === null && !hasRate) {
    const message = 'is required unless max_concurrent_requests or max_requests_per_minute is set'
    context.addIssue({ code: 'custom', path: ['limit_usd'], message })
  } else if (budget.limit_usd === null && budget.action === 'warn') {
    context.addIssue({ code: 'custom', path: ['limit_usd'], message: 'is required if action is warn' })
  }
}

export const budgetSchema = budgetFieldsSchema.superRefine(checkLimits)

/** The body of `PUT /control/v3/budgets/{id}`. */
export const budgetWriteSchema = budgetFieldsSchema
  .extend({ id: budgetIdSchema.optional(), expected_revision: z.int().min(0).optional() })
  .superRefine(checkLimits)

export interface BudgetUsage {
  /** The value of the `per` dimension, or null for a shared limit. */
  key: string | null
  /** Both are null for the period `total`. `period_end` is exclusive. */
  period_start: string | null
  period_end: string | null
  spent_usd: number
  reserved_usd: number
  /** `limit_usd - spent_usd - reserved_usd`, at least 0. Null if the budget has only rates. */
  remaining_usd: number | null
}

export interface BudgetView extends Budget {
  /** The current period's keys, highest spend first. A shared limit always has one entry. */
  usage: BudgetUsage[]
  /** True if `usage` was cut at the query's `usage_limit`. */
  usage_truncated: boolean
  /** True while earlier ledger rows are being counted. `spent_usd` is then a lower bound. */
  backfilling: boolean
}

/** `GET /control/v3/budgets?id=&usage_limit=`, in order of id. */
export interface BudgetsView {
  schema_version: 1
  revision: number
  budgets: BudgetView[]
}

/** The response of `PUT` and `DELETE /control/v3/budgets/{id}`. `budget` is null after a `DELETE`. */
export interface BudgetWriteResponse {
  revision: number
  budget: BudgetView | null
}
