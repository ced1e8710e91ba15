import type { UsageItem } from '../../protocol/ledger.ts'
import { type Money, toMoney } from '../../protocol/money.ts'
import { RATE_NAMES, resolveRate } from '../../protocol/prices.ts'
import type { RequestOptions } from '../apis/api.ts'
import type { ResponseSummary } from '../metering/response-summary.ts'
import { US_INFERENCE_MULTIPLIER } from './package-rates.ts'
import type { PriceTable } from './price-table.ts'

const BYTES_PER_TOKEN = 4
/** The assumed rate of output that the response does not show. */
const HIDDEN_TOKENS_PER_SECOND = 50
const INPUT_RATE_NAMES = RATE_NAMES.filter((name) => name === 'input_mtok' || name.startsWith('cache_'))

/** What is known about a request from its body. */
export interface RequestDescription {
  model: string | null
  /** The other models that the body names. */
  additionalModels: readonly string[]
  options: RequestOptions
  bodyBytes: number
}

/**
 * Adds an estimate of the counts that `summary` lacks to `item`.
 * @param elapsedMs The time since the request was sent upstream.
 */
export function addMissingUsage(
  item: UsageItem,
  summary: ResponseSummary,
  { options, bodyBytes }: RequestDescription,
  elapsedMs: number,
): void {
  if (summary.mode === undefined && options.mode !== null) item.mode = options.mode
  if (!summary.hasInputCounts) item.input_tokens = Math.max(item.input_tokens, Math.ceil(bodyBytes / BYTES_PER_TOKEN))
  if (summary.hasFinalOutputCount) return
  const isStreamed = summary.stream === 'none' ? options.isStreaming : summary.stream !== 'unread'
  const hiddenTokens = isStreamed && !summary.hasHiddenOutput ? 0 : (elapsedMs / 1000) * HIDDEN_TOKENS_PER_SECOND
  const outputTokens = Math.ceil(Math.max(summary.outputTextBytes / BYTES_PER_TOKEN, hiddenTokens))
  item.output_tokens = Math.max(item.output_tokens, Math.min(outputTokens, options.maxOutputTokens))
}

/**
 * Returns an upper bound of the cost of `request`: one input token per body byte and the complete output limit, at the
 * highest rates of any model, mode, context tier, region and cache write that it can incur.
 */
export function calculateCostBound(
  table: PriceTable,
  provider: string,
  { model, additionalModels, options, bodyBytes }: RequestDescription,
  timeMs: number,
): Money {
  let inputRate = 0
  let outputRate = 0
  for (const candidate of [model ?? '', ...additionalModels]) {
    for (const mode of new Set([null, options.mode, options.implicitMode])) {
      const price = table.getPrice(provider, candidate, mode, timeMs)
      // A provider does not select a mode that the model does not have.
      if (mode !== null && mode !== options.mode && price.input_mtok.source === 'fallback') continue
      for (const name of INPUT_RATE_NAMES) inputRate = Math.max(inputRate, resolveRate(price[name].rate, bodyBytes))
      outputRate = Math.max(outputRate, resolveRate(price.output_mtok.rate, bodyBytes))
    }
  }
  return toMoney(((bodyBytes * inputRate + options.maxOutputTokens * outputRate) / 1e6) * US_INFERENCE_MULTIPLIER)
}
