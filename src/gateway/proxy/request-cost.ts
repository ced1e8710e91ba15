import type { TokenCounts, UsageItem } from '../../protocol/ledger.ts'
import { toMoney, toUsd } from '../../protocol/money.ts'
import { createEmptyCounts, type ResponseSummary } from '../metering/response-summary.ts'
import { addMissingUsage } from '../pricing/estimates.ts'
import type { PriceTable } from '../pricing/price-table.ts'
import { priceUsageItems } from '../pricing/row-cost.ts'
import type { RequestRecord } from './request-record.ts'

/** The reported usage of a request, and its cost at metered rates. */
export interface RequestCost {
  items: readonly UsageItem[]
  isUsageComplete: boolean
  usd: number
  isExact: boolean
}

export const NO_COST: RequestCost = { items: [], isUsageComplete: false, usd: 0, isExact: true }

/** Token counts are free, and only a POST can start a generation. */
export const isFreeRequest = ({ admission }: RequestRecord): boolean =>
  admission.endpoint === 'token-count' || admission.method !== 'POST'

export interface CostInputs {
  provider: string
  summary: ResponseSummary
  /** The model that answered, else the one that was requested. */
  model: string | null
  /** Whether the provider ended the response, so that the last counts in `summary` are final. */
  isFinal: boolean
  /** The time since the request was sent upstream. */
  elapsedMs: number
}

/** Returns the cost of a request that the provider may have billed. */
export function calculateRequestCost(record: RequestRecord, table: PriceTable, inputs: CostInputs): RequestCost {
  const { provider, summary, model, isFinal, elapsedMs } = inputs
  const { description, admission, startedAtMs } = record
  const items = summary.getUsageItems(model ?? '')
  const isUsageComplete = isFinal && summary.hasAllUsage
  const hasFailedBeforeStart = summary.stream === 'failed' && !summary.hasInputCounts && summary.outputTextBytes === 0
  if (summary.isUnbilled || hasFailedBeforeStart) return { items, isUsageComplete, usd: 0, isExact: true }
  const hasRate = (id: string) => table.getPrice(provider, id, null, startedAtMs).input_mtok.source !== 'fallback'
  // A provider may report an id of its own. The fallback rate could then exceed the request's reservation.
  const { model: requestedModel } = description
  const usesRequestedRates =
    requestedModel !== null && model !== requestedModel && !hasRate(model ?? '') && hasRate(requestedModel)
  const isEstimate = !isUsageComplete || usesRequestedRates
  const [mainItem, ...otherItems] = items as [UsageItem]
  const estimatedItem = isEstimate && { ...mainItem, model: usesRequestedRates ? requestedModel : mainItem.model }
  // The size of a file upload or a batch is unrelated to its cost.
  if (estimatedItem && (admission.endpoint === 'generation' || model !== null))
    addMissingUsage(estimatedItem, summary, description, elapsedMs)
  const pricedItems = estimatedItem ? [estimatedItem, ...otherItems] : items
  const { usd, isExact } = priceUsageItems(table, provider, pricedItems, startedAtMs)
  return { items, isUsageComplete, usd: toUsd(toMoney(usd)), isExact: isExact && !isEstimate }
}

const COUNT_NAMES = Object.keys(createEmptyCounts()) as Array<keyof ReturnType<typeof createEmptyCounts>>

export function sumCounts(items: readonly UsageItem[]): TokenCounts {
  const total = createEmptyCounts()
  for (const item of items)
    for (const name of COUNT_NAMES)
      total[name] = Math.min((total[name] as number) + (item[name] as number), Number.MAX_SAFE_INTEGER)
  return total
}
