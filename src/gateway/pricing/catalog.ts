import { calcPrice, findProvider, type ModelInfo } from '@pydantic/genai-prices'
import { PRICING_MODES } from '../../protocol/prices.ts'
import { PACKAGE_RATES, type Rates } from './package-rates.ts'

const CATALOG_IDS = new Map([['zai-harness', 'zai']])
const DATE_SUFFIX_PATTERN = /-(?:\d{8}|\d{4}-\d\d-\d\d)$/

export interface BuiltInRates {
  rates: Rates
  source: 'package' | 'genai-prices'
}

/** Returns the id that `PACKAGE_RATES` and `genai-prices` use for `provider`. */
export const getCatalogId = (provider: string): string => CATALOG_IDS.get(provider) ?? provider

/** Looks up `model:mode`, then the same without the model's date suffix: a provider may serve a dated snapshot. */
export function findRatesEntry(
  entries: ReadonlyMap<string, Rates> | undefined,
  model: string,
  mode: string | null,
): Rates | undefined {
  const suffix = mode === null ? '' : `:${mode}`
  return entries?.get(model + suffix) ?? entries?.get(model.replace(DATE_SUFFIX_PATTERN, '') + suffix)
}

/** Returns the package's rates for the normalized `model` in `mode`, else the library's, else null. */
export function findBuiltInRates(
  catalogId: string,
  model: string,
  mode: string | null,
  timeMs: number,
): BuiltInRates | null {
  const packageRates = findRatesEntry(PACKAGE_RATES.get(catalogId), model, mode)
  if (packageRates) return { rates: packageRates, source: 'package' }
  // The library matches provider ids by substring, and would price `my-openai-proxy` as OpenAI.
  if (findProvider({ providerId: catalogId })?.id !== catalogId) return null
  const match = calcPrice({}, model, { providerId: catalogId, timestamp: new Date(timeMs) })
  if (!match) return null
  const rates: Rates | undefined = mode === null ? match.model_price : findTierRates(match.model, mode, timeMs)
  if (!rates) return null
  return { rates: { web_searches_kcount: match.model_price.web_searches_kcount, ...rates }, source: 'genai-prices' }
}

function findTierRates({ price_variants = [] }: ModelInfo, tier: string, timeMs: number): Rates | undefined {
  const variants = price_variants.filter(({ when }) => when.service_tier === tier)
  const currentVariant = variants.findLast(
    ({ constraint }) => constraint?.type !== 'start_date' || Date.parse(constraint.start_date) <= timeMs,
  )
  return (currentVariant ?? variants[0])?.prices
}

/** Returns the ids of the models of `catalogId` that have built-in rates, with the modes in the package's table. */
export function listBuiltInModels(catalogId: string): string[] {
  const provider = findProvider({ providerId: catalogId })
  const libraryModels = provider?.id === catalogId ? provider.models.map(({ id }) => id.toLowerCase()) : []
  return [...(PACKAGE_RATES.get(catalogId)?.keys() ?? []), ...libraryModels]
}

/** Splits `model:mode`. Any other colon is part of the model id, as in `qwen3:8b`. */
export function splitModelAndMode(id: string): { model: string; mode: string | null } {
  const mode = PRICING_MODES.find((candidate) => id.endsWith(`:${candidate}`))
  return mode ? { model: id.slice(0, -mode.length - 1), mode } : { model: id, mode: null }
}
