import { findProvider } from '@pydantic/genai-prices'
import { computeSha256Hex } from '../../protocol/canonical.ts'
import { type Price, RATE_NAMES, type Rate, type RateName, resolveRate } from '../../protocol/prices.ts'
import { normalizeName } from '../../protocol/text.ts'
import { findBuiltInRates, findRatesEntry, getCatalogId } from './catalog.ts'
import { getFallbackRates, PACKAGE_RATES, type Rates, WEB_SEARCH_RATE } from './package-rates.ts'

/** No rate in the library changes within a half-hour interval. */
const CACHE_INTERVAL_MS = 1_800_000
const MAX_CACHED_PRICES = 4096

/** The operator's rates, keyed by normalized `model` or `model:mode`. */
export type PriceOverrides = ReadonlyMap<string, Partial<Record<RateName, number>>>

/** An immutable set of rates. A reload creates a new table. */
export interface PriceTable {
  readonly overrides: PriceOverrides
  /** Changes when the operator's file or the built-in rates of a default provider change. */
  readonly fingerprint: string
  /**
   * Returns every rate of `model`. An unknown rate has the source `fallback`.
   * @param mode `fast`, `priority`, `flex` or the like, or null for the standard rates.
   */
  getPrice(provider: string, model: string, mode: string | null, timeMs: number): Price
}

/** Caches each price, because a library lookup would add a fifth to a request's CPU time. */
export function createPriceTable(overrides: PriceOverrides = new Map()): PriceTable {
  const cache = new Map<string, Price>()
  let fingerprint: string | undefined

  function resolvePrice(catalogId: string, model: string, mode: string | null, timeMs: number): Price {
    const builtIn = findBuiltInRates(catalogId, model, mode, timeMs)
    const override = findRatesEntry(overrides, model, mode) as ReturnType<PriceOverrides['get']>
    if (builtIn) return applyOverride(completeRates(builtIn.rates, builtIn.source), override)
    const fallback = completeRates(getFallbackRates(catalogId), 'fallback')
    if (mode === null) return applyOverride(fallback, override)
    const standard = resolvePrice(catalogId, model, null, timeMs)
    if (override) return applyOverride(standard, override)
    const isCostlier = resolveRate(standard.output_mtok.rate, 0) > resolveRate(fallback.output_mtok.rate, 0)
    return isCostlier ? mapPrice((name) => ({ rate: standard[name].rate, source: 'fallback' })) : fallback
  }

  return {
    overrides,
    get fingerprint() {
      fingerprint ??= computeFingerprint(overrides)
      return fingerprint
    },
    getPrice(provider, model, mode, timeMs) {
      if (cache.size >= MAX_CACHED_PRICES) cache.clear()
      return cache.getOrInsertComputed(`${Math.floor(timeMs / CACHE_INTERVAL_MS)} ${provider} ${mode} ${model}`, () =>
        resolvePrice(getCatalogId(provider), normalizeName(model), mode, timeMs),
      )
    },
  }
}

function computeFingerprint(overrides: PriceOverrides): string {
  const builtInRates = [...PACKAGE_RATES].map(([providerId, rates]) => [[...rates], findProvider({ providerId })])
  return computeSha256Hex(JSON.stringify([[...overrides], builtInRates]))
}

const mapPrice = (getEntry: (name: RateName) => Price[RateName]): Price =>
  Object.fromEntries(RATE_NAMES.map((name) => [name, getEntry(name)])) as Price

const scaleRate = (rate: Rate, factor: number): Rate =>
  typeof rate === 'number'
    ? rate * factor
    : { base: rate.base * factor, tiers: rate.tiers.map(({ start, price }) => ({ start, price: price * factor })) }

/** A model without a cache rate bills those tokens as input. A missing search or 12-hour rate is unknown. */
function completeRates(rates: Rates, source: Price[RateName]['source']): Price {
  const { input_mtok = 0, cache_write_mtok = input_mtok } = rates
  const impliedRates: Rates = {
    input_mtok,
    output_mtok: 0,
    cache_read_mtok: input_mtok,
    cache_write_mtok,
    cache_write_1h_mtok: cache_write_mtok,
  }
  return mapPrice((name) => {
    const rate = rates[name] ?? impliedRates[name]
    if (rate !== undefined) return { rate, source }
    return { rate: name === 'web_searches_kcount' ? WEB_SEARCH_RATE : scaleRate(input_mtok, 2), source: 'fallback' }
  })
}

/** Replaces the rates that `override` gives. A cache rate that it omits keeps its ratio to the input rate. */
function applyOverride(base: Price, override: ReturnType<PriceOverrides['get']>): Price {
  if (!override) return base
  const { input_mtok: inputRate, cache_write_mtok: writeRate } = override
  const baseInputRate = resolveRate(base.input_mtok.rate, 0)
  return mapPrice((name) => {
    const rate = override[name]
    if (rate !== undefined) return { rate, source: 'operator' }
    if (inputRate === undefined || !name.startsWith('cache_')) return base[name]
    if (name === 'cache_write_12h_mtok') return { rate: inputRate * 2, source: 'fallback' }
    if (base.input_mtok.source === 'fallback' || baseInputRate === 0)
      return { rate: name === 'cache_write_1h_mtok' ? (writeRate ?? inputRate) : inputRate, source: 'derived' }
    return { rate: (resolveRate(base[name].rate, 0) * inputRate) / baseInputRate, source: 'derived' }
  })
}
