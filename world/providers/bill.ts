// The mock provider's own meter. It shares no code or rates with the gateway, so that the two cannot share a bug.

import type { MockResponse } from './default-response.ts'

type ModelRates = readonly [input: number, output: number, cacheRead: number, cacheWrite: number]

/** US dollars per million tokens. */
const RATES = new Map<string, ModelRates>([
  ['claude-fable-5-2', [8, 40, 0.2, 10]],
  ['claude-opus-5-6', [4, 20, 0.2, 5]],
  ['claude-opus-4-8', [5, 25, 0.5, 6.25]],
  ['claude-sonnet-5-6', [2, 10, 0.1, 2.5]],
  ['claude-sonnet-4-6', [3, 15, 0.3, 3.75]],
  ['claude-haiku-5-5', [0.1, 0.5, 0.01, 0.125]],
  ['glm-5.2', [1.4, 4.4, 0.26, 1.4]],
  ['glm-5.3', [1.4, 4.4, 0.26, 1.4]],
  ['gpt-5.5', [5, 30, 0.5, 5]],
  ['gpt-6.2-sol', [2, 10, 0.1, 2.5]],
])
/** Some models have higher rates above this prompt size, which this meter does not know. */
const MAX_PROMPT_TOKENS = 100_000
/** Fields that change a bill in ways that this meter does not model. */
const SPECIAL_BILLING_PATTERN =
  /"(?:iterations|inference_geo|speed|stop_details|cache_creation|server_tool_use|tool_usage|web_search_call|ttl_12h_tokens)"|"service_tier":"(?!default)/

export interface BilledTokens {
  input: number
  output: number
  cacheRead: number
  cacheWrite: number
}

/** Returns the price of `tokens` in US dollars, or null if the meter has no rates for them. */
export function priceTokens(model: string, { input, output, cacheRead, cacheWrite }: BilledTokens): number | null {
  const rates = RATES.get(model.trim().toLowerCase())
  if (!rates || input + cacheRead + cacheWrite > MAX_PROMPT_TOKENS) return null
  return (input * rates[0] + output * rates[1] + cacheRead * rates[2] + cacheWrite * rates[3]) / 1e6
}

/** Returns the price of the usage that a response reports, or null if this meter cannot determine it. */
export function calculateBill({ status = 200, body = [] }: MockResponse): number | null {
  if (status >= 300) return 0
  const text = Buffer.concat(body.flatMap((part) => (typeof part === 'number' ? [] : [Buffer.from(part)]))).toString()
  if (SPECIAL_BILLING_PATTERN.test(text)) return null
  const documents = text.startsWith('{') ? [text] : Array.from(text.matchAll(/^data: ?(\{.*)$/gm), ([, data]) => data)
  let model = ''
  // biome-ignore lint/suspicious/noExplicitAny: the three APIs report usage in different fields
  const usage: any = {}
  try {
    for (const document of documents) {
      const event = JSON.parse(document as string)
      const payload = event.message ?? event.response ?? event
      model = payload.model ?? model
      for (const [name, value] of Object.entries(payload.usage ?? {})) usage[name] = value ?? usage[name]
    }
  } catch {
    return null
  }
  const details = usage.input_tokens_details ?? usage.prompt_tokens_details
  const cacheRead = details?.cached_tokens ?? usage.cache_read_input_tokens ?? 0
  const cacheWrite = details?.cache_write_tokens ?? usage.cache_creation_input_tokens ?? 0
  const reportedInput = usage.input_tokens ?? usage.prompt_tokens
  const output = usage.output_tokens ?? usage.completion_tokens
  if (!reportedInput || output === undefined) return null
  const input = details ? reportedInput - cacheRead - cacheWrite : reportedInput
  return priceTokens(model, { input, output, cacheRead, cacheWrite })
}
