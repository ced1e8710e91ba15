import type { Rate, RateName } from '../../protocol/prices.ts'

export type Rates = Partial<Record<RateName, Rate>>

/** The date on which the rates in this file were last compared with published prices. */
export const TABLE_DATE = '2027-01-07'

export const WEB_SEARCH_RATE = 10
/** Applies to every token of a request whose `inference_geo` is `us`. */
export const US_INFERENCE_MULTIPLIER = 1.1

const LONG_CONTEXT_TOKENS = 272_000

const buildClaudeRates = (input: number, output: number, cacheRead: number): Rates => ({
  input_mtok: input,
  output_mtok: output,
  cache_read_mtok: cacheRead,
  cache_write_mtok: input * 1.25,
  cache_write_1h_mtok: input * 2,
  web_searches_kcount: WEB_SEARCH_RATE,
})

function buildGptRates(input: number, output: number, cacheRead: number): Rates {
  const buildTiers = (base: number, multiplier: number): Rate => ({
    base,
    tiers: [{ start: LONG_CONTEXT_TOKENS, price: base * multiplier }],
  })
  return {
    input_mtok: buildTiers(input, 2),
    output_mtok: buildTiers(output, 1.5),
    cache_read_mtok: buildTiers(cacheRead, 2),
    cache_write_mtok: buildTiers(input * 1.25, 2),
    web_searches_kcount: WEB_SEARCH_RATE,
  }
}

const buildGlmRates = (input: number, output: number, cacheRead: number): Rates => ({
  input_mtok: input,
  output_mtok: output,
  cache_read_mtok: cacheRead,
})

/** Published rates that `genai-prices` lacks, by its provider id and then by `model` or `model:mode`. */
export const PACKAGE_RATES = new Map(
  Object.entries({
    anthropic: {
      'claude-fable-5-2': buildClaudeRates(8, 40, 0.2),
      'claude-fable-5-2:fast': buildClaudeRates(16, 80, 0.4),
      'claude-opus-5-6': buildClaudeRates(4, 20, 0.2),
      'claude-opus-5-6:fast': buildClaudeRates(8, 40, 0.4),
      'claude-opus-5-5:fast': buildClaudeRates(8, 40, 0.4),
      'claude-opus-5:fast': buildClaudeRates(10, 50, 1),
      'claude-sonnet-5-6': buildClaudeRates(2, 10, 0.1),
    },
    openai: {
      'gpt-6.2-astra': buildGptRates(8, 40, 0.4),
      'gpt-6.2-astra:priority': buildGptRates(16, 80, 0.8),
      'gpt-6.2-sol': buildGptRates(2, 10, 0.1),
      'gpt-6.2-sol:priority': buildGptRates(4, 20, 0.2),
    },
    zai: {
      'glm-5.4': buildGlmRates(1.4, 4.4, 0.26),
      'glm-5.1': buildGlmRates(1.4, 4.4, 0.26),
      'glm-5': buildGlmRates(1, 3.2, 0.2),
      'glm-4.7': buildGlmRates(0.6, 2.2, 0.11),
      'glm-4.5-air': buildGlmRates(0.2, 1.1, 0.03),
    },
  }).map(([catalogId, models]) => [catalogId, new Map<string, Rates>(Object.entries(models))]),
)

const FALLBACK_MODELS = new Map([
  ['anthropic', 'claude-fable-5-2'],
  ['openai', 'gpt-6.2-astra'],
  ['zai', 'glm-5.4'],
])

/** Returns the rates of the costliest current general model of `catalogId`, or Anthropic's for another provider. */
export const getFallbackRates = (catalogId: string): Rates =>
  PACKAGE_RATES.get(catalogId)?.get(FALLBACK_MODELS.get(catalogId) ?? '') ?? getFallbackRates('anthropic')
