import type { TokenCounts } from './ledger.ts'

/** In US dollars: `_mtok` per million tokens, and `_kcount` per thousand requests. */
export const RATE_NAMES = [
  'input_mtok',
  'output_mtok',
  'cache_read_mtok',
  'cache_write_mtok',
  'cache_write_1h_mtok',
  'cache_write_12h_mtok',
  'web_searches_kcount',
] as const
export type RateName = (typeof RATE_NAMES)[number]

/** Anthropic's `speed` and OpenAI's `service_tier` values that have rates of their own. */
export const PRICING_MODES = ['fast', 'priority', 'ultrafast', 'flex', 'scale'] as const

/** A tier's `price` applies to the complete request if its prompt has more than `start` tokens. */
export type Rate = number | { base: number; tiers: ReadonlyArray<{ start: number; price: number }> }

/**
 * `derived` is a cache rate that was calculated from the operator's input rate. `fallback` is a substitute for an
 * unknown rate, so a cost that depends on it is an estimate.
 */
export type RateSource = 'operator' | 'derived' | 'package' | 'genai-prices' | 'fallback'

/** Every rate of one model in one mode. */
export type Price = Record<RateName, { rate: Rate; source: RateSource }>

export interface Cost {
  usd: number
  /** False if `usd` depends on a `fallback` rate. */
  isExact: boolean
}

export const countPromptTokens = (
  counts: Pick<TokenCounts, 'input_tokens' | 'cache_read_input_tokens' | 'cache_creation_input_tokens'>,
): number => counts.input_tokens + counts.cache_read_input_tokens + counts.cache_creation_input_tokens

export const resolveRate = (rate: Rate, promptTokens: number): number =>
  typeof rate === 'number' ? rate : (rate.tiers.findLast((tier) => promptTokens > tier.start)?.price ?? rate.base)

/** Returns the unrounded cost of one request's `counts`. */
export function calculateCost(price: Price, counts: TokenCounts): Cost {
  const promptTokens = countPromptTokens(counts)
  const write1h = counts.cache_creation_1h_input_tokens
  const write12h = counts.cache_creation_12h_input_tokens ?? 0
  let isExact = true
  const calculateCharge = (count: number, { rate, source }: Price[RateName]): number => {
    if (count > 0 && source === 'fallback') isExact = false
    return count * resolveRate(rate, promptTokens)
  }
  const tokenCharges =
    calculateCharge(counts.input_tokens, price.input_mtok) +
    calculateCharge(counts.output_tokens, price.output_mtok) +
    calculateCharge(counts.cache_read_input_tokens, price.cache_read_mtok) +
    calculateCharge(counts.cache_creation_input_tokens - write1h - write12h, price.cache_write_mtok) +
    calculateCharge(write1h, price.cache_write_1h_mtok) +
    calculateCharge(write12h, price.cache_write_12h_mtok)
  const usd = tokenCharges / 1e6 + calculateCharge(counts.web_search_requests, price.web_searches_kcount) / 1e3
  return { usd, isExact }
}

export interface ModelPriceView {
  /** A model id, followed by `:fast`, `:priority` or the like for a mode. */
  model: string
  provider: string
  /** False if the model has no rate, so that its costs are estimates. */
  priced: boolean
  rates: Price
}

/** The response of `GET /control/v3/prices`. */
export interface PricesView {
  schema_version: 1
  /** The date on which the package's own table was last checked. */
  table_date: string
  models: ModelPriceView[]
}
