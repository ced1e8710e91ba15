import { formatIsoTime } from '../../../io/time.ts'
import { type Money, toMoney } from '../../../protocol/money.ts'
import { calculateCost, type PricesView } from '../../../protocol/prices.ts'
import type { SpendResponse } from '../../../protocol/spend.ts'
import type { GatewayClient, GatewayError } from '../../gateway-client.ts'

/** The spend route is queried once for this many spawns, which bounds the size of each response. */
const SPAWNS_PER_QUERY = 10_000
const CLOCK_SKEW_MS = 10 * 60_000
/** Twice the default limit of a key's lifetime. Requests that come later than this after their spawn are not counted. */
const MAX_SPAWN_DURATION_MS = 48 * 3_600_000
const SPEND_TIMEOUT_MS = 120_000
const TOKEN_FIELDS = [
  'input_tokens',
  'output_tokens',
  'cache_read_input_tokens',
  'cache_creation_input_tokens',
] as const

export type Usage = Record<(typeof TOKEN_FIELDS)[number] | 'requestCount', number> & { cost: Money; isMetered: boolean }

export const createEmptyUsage = (): Usage => ({
  requestCount: 0,
  input_tokens: 0,
  output_tokens: 0,
  cache_read_input_tokens: 0,
  cache_creation_input_tokens: 0,
  cost: 0n,
  isMetered: false,
})

/** Adds the ledger's usage of each spawn to its `Usage`. Spawns must be added in roughly chronological order. */
export class UsageCollector {
  /** The first failed query. No further query is sent after it. */
  error: GatewayError | null = null
  readonly #gateway: GatewayClient
  readonly #repo: string | undefined
  readonly #spawns = new Map<string, { usage: Usage; timeMs: number }>()
  #windowStartMs: number | null = null
  #unqueriedCount = 0
  /** The time of the last spawn added. Unlike the maximum, it recovers from a record that is dated in the future. */
  #latestMs = 0

  /** @param repo Restricts the queries to one repository, if all spawns are of that one. */
  constructor(gateway: GatewayClient, repo?: string) {
    this.#gateway = gateway
    this.#repo = repo
  }

  addSpawn(spawnId: string, timeMs: number, usage: Usage): void {
    if (this.error) return
    usage.isMetered = true
    this.#spawns.set(spawnId, { usage, timeMs })
    this.#latestMs = timeMs
    this.#unqueriedCount += 1
  }

  /** Queries the requests up to the latest spawn, if enough spawns have accumulated, and evicts the finished spawns. */
  async collectUsageIfDue(): Promise<void> {
    if (this.#unqueriedCount < SPAWNS_PER_QUERY) return
    const untilMs = this.#latestMs - CLOCK_SKEW_MS
    await this.collect(untilMs)
    for (const [spawnId, { timeMs }] of this.#spawns)
      if (timeMs < untilMs - MAX_SPAWN_DURATION_MS) this.#spawns.delete(spawnId)
  }

  /** Queries the requests from the end of the previous query to `untilMs`, or to the present. */
  async collect(untilMs?: number): Promise<void> {
    if (this.error || this.#spawns.size === 0) return
    this.#unqueriedCount = 0
    this.#windowStartMs ??=
      this.#spawns.values().reduce((earliest, { timeMs }) => Math.min(earliest, timeMs), this.#latestMs) - CLOCK_SKEW_MS
    if (untilMs !== undefined && untilMs <= this.#windowStartMs) return
    const query = {
      by: 'spawn',
      repo: this.#repo,
      since: formatIsoTime(this.#windowStartMs),
      until: untilMs && formatIsoTime(untilMs),
    }
    const response = await this.#gateway.sendControlRequest<SpendResponse>({
      access: 'read',
      method: 'GET',
      path: '/control/v2/spend',
      query,
      timeoutMs: SPEND_TIMEOUT_MS,
    })
    if (response.source_state !== 'available') {
      this.error = response
      return
    }
    this.#windowStartMs = untilMs ?? null
    for (const group of response.data.groups) {
      const usage = this.#spawns.get(group.key ?? '')?.usage
      if (!usage) continue
      usage.requestCount += group.requests - group.refused
      usage.cost += toMoney(group.total_cost_usd)
      for (const field of TOKEN_FIELDS) usage[field] += group[field]
    }
  }
}

/** Returns a function that prices a `Usage` at the gateway's current rates. It returns the error if they are unavailable. */
export function createUsagePricer(gateway: GatewayClient) {
  const fetchPrices = (model: string, provider?: string) =>
    gateway.sendControlRequest<PricesView>({
      access: 'read',
      method: 'GET',
      path: '/control/v3/prices',
      query: { model, provider },
    })
  const responses = new Map<string, ReturnType<typeof fetchPrices>>()
  return async (
    usage: Usage,
    model: string,
    provider?: string,
  ): Promise<{ cost: Money; isExact: boolean } | GatewayError> => {
    if (usage.requestCount === 0) return { cost: 0n, isExact: true }
    const response = await responses.getOrInsertComputed(`${provider} ${model}`, () => fetchPrices(model, provider))
    if (response.source_state !== 'available') return response
    const [price] = response.data.models
    if (!price) return { source_state: 'invalid', code: 'malformed-reply', status: 200 }
    // A long-context rate depends on the size of one request, so the mean request is priced.
    const getMean = (field: (typeof TOKEN_FIELDS)[number]) => usage[field] / usage.requestCount
    const { usd, isExact } = calculateCost(price.rates, {
      input_tokens: getMean('input_tokens'),
      output_tokens: getMean('output_tokens'),
      cache_read_input_tokens: getMean('cache_read_input_tokens'),
      cache_creation_input_tokens: getMean('cache_creation_input_tokens'),
      cache_creation_1h_input_tokens: 0,
      web_search_requests: 0,
    })
    return { cost: toMoney(usd * usage.requestCount), isExact }
  }
}
