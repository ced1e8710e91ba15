import type { TokenCounts, UsageItem } from '../../protocol/ledger.ts'
import { countPromptTokens } from '../../protocol/prices.ts'
import { createEmptyCounts, type Json, parseCount, ResponseSummary } from '../metering/response-summary.ts'

const USAGE_EVENT_PATTERN = /message_(?:start|delta|stop)|"(?:error|fallback)"|event: ?error/g
const OUTPUT_TEXT_PATTERN = /"(?:text|thinking|partial_json)": ?"([^"\\\n]*(?:\\.[^"\\\n]*)*)"/g
/** A refusal in one of these categories is not billed if it precedes all output. */
const UNBILLED_REFUSAL_CATEGORIES = [null, 'cyber', 'cryptanalysis', 'general_harms']
/** Iterations of these types are not part of the top-level counts. */
const SEPARATE_ITERATION_TYPES = ['compaction', 'advisor_message']

const isUnbilledRefusal = (details: Json): boolean => UNBILLED_REFUSAL_CATEGORIES.includes(details?.category ?? null)

/** Parses a response of the Messages API. */
export class AnthropicSummary extends ResponseSummary {
  readonly usageEventPattern = USAGE_EVENT_PATTERN
  readonly outputTextPattern = OUTPUT_TEXT_PATTERN
  #iterations: Json[] = []
  /** The models that declined the request in an unbilled category before a fallback model answered it. */
  readonly #unbilledModels: unknown[] = []
  #isUsInference = false
  #hasUnbilledStopReason = false

  parseEvent(type: unknown, event: Json): void {
    if (type === 'message_start') {
      this.stream = 'started'
      // The `output_tokens` of `message_start` counts only the first token.
      this.#parseMessage(event.message ?? {}, false)
    } else if (type === 'message_delta') this.#parseMessage({ ...event.delta, usage: event.usage }, true)
    else if (type === 'content_block_start') this.#parseContentBlock(event.content_block)
    else if (type === 'message_stop') this.stream = 'stopped'
  }

  parseBody(body: Json): void {
    if (Array.isArray(body.content)) for (const block of body.content) this.#parseContentBlock(block)
    this.#parseMessage(body, true)
  }

  /** The text of a thinking block is a summary, or is omitted. */
  override countOutputText(events: string): void {
    super.countOutputText(events)
    this.hasHiddenOutput ||= events.includes('thinking":')
  }

  override get isUnbilled(): boolean {
    return this.#hasUnbilledStopReason && this.counts.output_tokens === 0 && this.#iterations.length <= 1
  }

  /** The top-level counts describe only the model that answered. Each other iteration is billed at its own model. */
  override getUsageItems(model: string): UsageItem[] {
    const mainItem = super.getUsageItems(model)[0] as UsageItem
    const items = [mainItem]
    const hasFallback = this.#iterations.some((iteration) => iteration?.type === 'fallback_message')
    let mainWrite1h = 0
    for (const iteration of this.#iterations) {
      const item: UsageItem = { ...createEmptyCounts(), model }
      mergeCounts(item, iteration ?? {})
      if (typeof iteration?.model === 'string') item.model = iteration.model
      const isDeclined = hasFallback && iteration?.type === 'message' && item.model !== model
      if (item.model === model && mainItem.mode) item.mode = mainItem.mode
      if (!isDeclined && !SEPARATE_ITERATION_TYPES.includes(iteration?.type))
        mainWrite1h += item.cache_creation_1h_input_tokens
      else if (!isDeclined || item.output_tokens > 0 || !this.#unbilledModels.includes(item.model)) items.push(item)
    }
    // `message_delta` has no top-level TTL split, so that of a later iteration is only in `iterations`.
    mainItem.cache_creation_1h_input_tokens = Math.min(
      Math.max(mainItem.cache_creation_1h_input_tokens, mainWrite1h),
      mainItem.cache_creation_input_tokens,
    )
    if (this.#isUsInference) for (const item of items) item.inference_geo = 'us'
    return items
  }

  #parseContentBlock(block: Json): void {
    if (block?.type !== 'fallback') return
    this.setModel(block.to?.model)
    if (isUnbilledRefusal(block.trigger) && this.#unbilledModels.length < 64)
      this.#unbilledModels.push(block.from?.model)
  }

  #parseMessage({ model, usage, stop_reason, stop_details }: Json, isFinal: boolean): void {
    this.setModel(model)
    if (stop_reason === 'refusal') this.#hasUnbilledStopReason = isUnbilledRefusal(stop_details)
    if (!usage) return
    mergeCounts(this.counts, usage)
    // A prompt is never empty, so a count of zero is a placeholder from the provider.
    if (parseCount(usage.input_tokens) !== undefined && countPromptTokens(this.counts) > 0) this.hasInputCounts = true
    if (isFinal && parseCount(usage.output_tokens) !== undefined) this.hasFinalOutputCount = true
    if (typeof usage.speed === 'string') this.mode = usage.speed === 'fast' ? 'fast' : null
    if (usage.inference_geo === 'us') this.#isUsInference = true
    if (!Array.isArray(usage.iterations)) return
    this.#iterations = usage.iterations
    this.setModel(this.#iterations.findLast((iteration) => iteration?.type === 'fallback_message')?.model)
  }
}

/**
 * Merges `reported` into `counts`; the last value of each field wins. If all input counts are zero, they are provider
 * placeholders and are ignored.
 */
function mergeCounts(counts: TokenCounts, reported: Json): void {
  const input = parseCount(reported.input_tokens)
  const cacheRead = parseCount(reported.cache_read_input_tokens)
  const write5m = parseCount(reported.cache_creation?.ephemeral_5m_input_tokens)
  const write1h = parseCount(reported.cache_creation?.ephemeral_1h_input_tokens)
  const cacheWrite = parseCount(reported.cache_creation_input_tokens) ?? ((write5m ?? 0) + (write1h ?? 0) || undefined)
  if (input || cacheRead || cacheWrite) {
    counts.input_tokens = input ?? counts.input_tokens
    counts.cache_read_input_tokens = cacheRead ?? counts.cache_read_input_tokens
    counts.cache_creation_input_tokens = cacheWrite ?? counts.cache_creation_input_tokens
    counts.cache_creation_1h_input_tokens = Math.min(
      write1h ?? counts.cache_creation_1h_input_tokens,
      counts.cache_creation_input_tokens,
    )
  }
  counts.output_tokens = parseCount(reported.output_tokens) ?? counts.output_tokens
  counts.web_search_requests = parseCount(reported.server_tool_use?.web_search_requests) ?? counts.web_search_requests
}
