import { PRICING_MODES } from '../../protocol/prices.ts'
import { type Json, parseCount, ResponseSummary } from '../metering/response-summary.ts'
import { type GatewayError, isEnabled, type RequestOptions } from './api.ts'
import type { ScannedFields } from './body-schema.ts'

/** `background` returns before there is any usage, and `conversation` adds input that the body does not bound. */
const UNSUPPORTED_FIELDS = ['background', 'conversation', 'billing_policy']

/** The fields that `getCommonOptions` reads. */
export const COMMON_FIELDS = ['stream', 'service_tier', ...UNSUPPORTED_FIELDS]

/** Returns the pricing mode of a `service_tier`. `fast` is the newer name of `priority`. */
const parseServiceTier = (tier: unknown): string | null =>
  tier === 'fast' ? 'priority' : (PRICING_MODES.find((mode) => mode === tier) ?? null)

export function getCommonOptions(fields: ScannedFields, maxOutputTokens: number): RequestOptions {
  const tier = fields.get('service_tier')?.value ?? 'auto'
  return {
    isStreaming: fields.get('stream')?.value === true,
    maxOutputTokens,
    mode: parseServiceTier(tier),
    // `auto` selects the tier that the project is configured with.
    implicitMode: tier === 'auto' ? 'priority' : null,
    unsupportedField: UNSUPPORTED_FIELDS.find((name) => isEnabled(fields.get(name)?.value)) ?? null,
    isPinnedToAccount: isEnabled(fields.get('previous_response_id')?.value),
    usageEdit: null,
  }
}

export const formatOpenAiError = ({ type, code, message }: GatewayError): object => ({
  error: { message, type, param: null, code, details: { error_code: code } },
})

/** The parsing that the Responses and Chat Completions APIs share. */
export abstract class OpenAiSummary extends ResponseSummary {
  /** Neither API streams its reasoning tokens. */
  override hasHiddenOutput = true

  protected parseMetadata({ model, service_tier }: Json): void {
    this.setModel(model)
    if (typeof service_tier === 'string') this.mode = parseServiceTier(service_tier)
  }

  /** @param promptTokens Includes the cache reads and writes that `details` lists. */
  protected parseCounts(promptTokens: unknown, details: Json, outputTokens: unknown): void {
    const prompt = parseCount(promptTokens)
    const output = parseCount(outputTokens)
    if (!prompt || output === undefined) return
    const cacheRead = Math.min(parseCount(details?.cached_tokens) ?? 0, prompt)
    const cacheWrite = Math.min(parseCount(details?.cache_write_tokens) ?? 0, prompt - cacheRead)
    const write12h = Math.min(parseCount(details?.cache_write_tokens_details?.ttl_12h_tokens) ?? 0, cacheWrite)
    const { counts } = this
    counts.input_tokens = prompt - cacheRead - cacheWrite
    counts.output_tokens = output
    counts.cache_read_input_tokens = cacheRead
    counts.cache_creation_input_tokens = cacheWrite
    if (write12h > 0) counts.cache_creation_12h_input_tokens = write12h
    this.hasInputCounts = this.hasFinalOutputCount = true
  }
}
