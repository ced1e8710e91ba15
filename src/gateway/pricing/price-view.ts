import { PROVIDER_DEFAULTS, servesModel } from '../../protocol/account.ts'
import type { ModelPriceView, PricesView } from '../../protocol/prices.ts'
import { compareStrings, normalizeName } from '../../protocol/text.ts'
import { getCatalogId, listBuiltInModels, splitModelAndMode } from './catalog.ts'
import { TABLE_DATE } from './package-rates.ts'
import type { PriceTable } from './price-table.ts'

const DEFAULT_PROVIDERS = Object.keys(PROVIDER_DEFAULTS)

/** The provider whose default `models` match `id` comes first. */
const listDefaultProviders = (id: string): string[] => [
  ...Object.entries(PROVIDER_DEFAULTS).flatMap(([provider, defaults]) => (servesModel(defaults, id) ? [provider] : [])),
  ...DEFAULT_PROVIDERS,
]

/** Returns the price of `id` at the first of `providers` that has rates for it, else at the first provider. */
export function getModelPrice(
  table: PriceTable,
  id: string,
  timeMs: number,
  providers: readonly string[] = listDefaultProviders(id),
): ModelPriceView {
  const { model, mode } = splitModelAndMode(normalizeName(id))
  const views = providers.map((provider) => {
    const rates = table.getPrice(provider, model, mode, timeMs)
    const priced = rates.input_mtok.source !== 'fallback' && rates.output_mtok.source !== 'fallback'
    return { model: id, provider, priced, rates }
  })
  return views.find(({ priced }) => priced) ?? (views[0] as ModelPriceView)
}

export interface PricesQuery {
  /** If empty, selects every model that has a rate. */
  models: readonly string[]
  provider?: string
  /** The providers of the accounts that may serve `model`. */
  listProviders?(model: string): string[]
}

export function buildPricesView(table: PriceTable, query: PricesQuery, timeMs: number): PricesView {
  const { provider, listProviders } = query
  const getPrice = (id: string) => {
    const providers = provider ? [provider] : listProviders?.(splitModelAndMode(id).model)
    return getModelPrice(table, id, timeMs, providers?.length ? providers : undefined)
  }
  const listAllModels = () => {
    const builtInModels = (provider ? [provider] : DEFAULT_PROVIDERS).map(getCatalogId).flatMap(listBuiltInModels)
    const ids = [...new Set([...table.overrides.keys(), ...builtInModels])].sort(compareStrings)
    return ids.map((id) => getModelPrice(table, id, timeMs, provider ? [provider] : undefined))
  }
  const models = query.models.length > 0 ? query.models.map(getPrice) : listAllModels().filter(({ priced }) => priced)
  return { schema_version: 1, table_date: TABLE_DATE, models }
}
