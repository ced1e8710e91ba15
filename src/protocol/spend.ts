import * as z from 'zod'
import { parseRepository, toRepositorySlug } from './repo.ts'
import { createBoundedStringSchema, normalizeName } from './text.ts'

/** The integer fields of `SpendTotals`, in the column order of CSV reports and stored rollups. */
export const COUNT_FIELDS = [
  'requests',
  'refused',
  'unpriced',
  'input_tokens',
  'output_tokens',
  'cache_read_input_tokens',
  'cache_creation_input_tokens',
] as const

export const SPEND_DIMENSIONS = ['repo', 'role', 'model', 'policy', 'account', 'issue', 'pr', 'spawn', 'day'] as const
export type SpendDimension = (typeof SPEND_DIMENSIONS)[number]

/** A UTC date, or a time with its offset. Parsing normalizes it to `toISOString` format. */
export const instantSchema = z
  .union([z.iso.date(), z.iso.datetime({ offset: true })], 'must be a date, or a time with its offset')
  .transform((text) => new Date(text).toISOString())

/** A name, a git URL or a slug. Parsing normalizes it to a slug. */
export const repoFilterSchema = createBoundedStringSchema(512).transform((text) =>
  toRepositorySlug(parseRepository(text) ?? text),
)

const nameFilterSchema = createBoundedStringSchema(512).transform(normalizeName)

/** An issue or pull request number, with or without `#`. */
export const numberFilterSchema = z
  .string()
  .regex(/^#?\d{1,15}$/, 'must be a number, such as 123')
  .transform((text) => Number(text.replace('#', '')))

/** The query of `GET /control/v2/spend`. */
export const spendQuerySchema = z.strictObject({
  by: z.enum(SPEND_DIMENSIONS).default('repo'),
  /** Requests `series`: each day's totals, grouped by this dimension. */
  split: z.enum(SPEND_DIMENSIONS).optional(),
  /** Lists only this many groups, and this many keys in `series`: the costliest. The others are summed in `rest`. */
  top: z
    .string()
    .regex(/^[1-9]\d{0,5}$/, 'must be a positive integer')
    .transform(Number)
    .optional(),
  since: instantSchema.optional(),
  /** Exclusive. */
  until: instantSchema.optional(),
  repo: repoFilterSchema.optional(),
  role: nameFilterSchema.optional(),
  account: nameFilterSchema.optional(),
  /** Without `repo`, `issue` and `pr` match that number in every repository. */
  issue: numberFilterSchema.optional(),
  pr: numberFilterSchema.optional(),
  /** The id of a budget, whose `match` selects the rows. `budget_key` selects one of its `usage` keys. */
  budget: nameFilterSchema.optional(),
  budget_key: z.string().max(512).optional(),
})

export type SpendQuery = z.output<typeof spendQuerySchema>

export interface SpendTotals {
  /** Every row, refusals included. */
  requests: number
  refused: number
  /** Forwarded requests without an exact cost. They make up `estimated_cost_usd`. */
  unpriced: number
  input_tokens: number
  output_tokens: number
  cache_read_input_tokens: number
  cache_creation_input_tokens: number
  /** The sum of the exact costs. */
  cost_usd: number
  estimated_cost_usd: number
  /** `cost_usd` plus `estimated_cost_usd`. */
  total_cost_usd: number
}

export interface SpendGroup extends SpendTotals {
  /**
   * The slug, the normalized principal id, the served model (else the requested one), the policy, account or
   * spawn id, `<slug>#<number>` or the UTC date. Null for rows without a value.
   */
  key: string | null
}

export interface SpendPoint extends SpendGroup {
  day: string
}

export interface Spend {
  query: SpendQuery
  total: SpendTotals
  /** Sorted by `total_cost_usd` descending, or chronologically when grouped by day. */
  groups: SpendGroup[]
  /** Sorted by day, then key. Empty without `split`; a day with no rows has no point. */
  series: SpendPoint[]
  /** Present if `top` omitted anything. `series` has the omitted points' sum for each day. */
  rest?: { group_count: number; total: SpendTotals; series: Array<SpendTotals & { day: string }> }
  /** The number of ledger lines that could not be parsed. They are excluded from all totals. */
  unreadable_rows: number
}

export interface SpendResponse extends Spend {
  schema_version: 1
  as_of: string
}
