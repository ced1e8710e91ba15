import type { TokenCounts, UsageItem } from '../../protocol/ledger.ts'

/** Unvalidated JSON from an upstream: any field can be missing or have any type. */
// biome-ignore lint/suspicious/noExplicitAny: each field is checked where it is read
export type Json = any

export const parseCount = (value: unknown): number | undefined =>
  Number.isSafeInteger(value) && (value as number) >= 0 ? (value as number) : undefined

export const createEmptyCounts = (): TokenCounts => ({
  input_tokens: 0,
  output_tokens: 0,
  cache_read_input_tokens: 0,
  cache_creation_input_tokens: 0,
  cache_creation_1h_input_tokens: 0,
  web_search_requests: 0,
})

/** The usage, model and stream state parsed from a response so far. Each API has a subclass. */
export abstract class ResponseSummary {
  /** A global pattern that matches every event that `parseEvent` needs. Other events are never parsed. */
  abstract readonly usageEventPattern: RegExp
  /** A global pattern whose first group is the generated text in an event. */
  abstract readonly outputTextPattern: RegExp
  readonly counts = createEmptyCounts()
  model: string | null = null
  /** The pricing mode that the provider applied: null for standard, and undefined until it is reported. */
  mode: string | null | undefined
  /** `unread` while a compressed stream is being buffered, and permanently if it cannot be decoded. */
  stream: 'none' | 'unread' | 'empty' | 'started' | 'stopped' | 'failed' = 'none'
  /** True if the complete body is neither a JSON object nor an event stream. */
  isInvalid = false
  /** The `error` member of an error response or event. */
  error: Json = null
  malformedEvents = 0
  hasInputCounts = false
  hasFinalOutputCount = false
  /** The size of the generated text. It is not maintained once `hasFinalOutputCount` is true. */
  outputTextBytes = 0
  /** Whether the provider bills output that the stream does not show. */
  hasHiddenOutput = false

  /** @param type The event's `type` field, else its name. It is `[DONE]` for that sentinel. */
  abstract parseEvent(type: unknown, event: Json): void
  /** Parses a response that is not streamed. */
  abstract parseBody(body: Json): void

  /** Called when the upstream ends an event stream without an error. */
  onStreamEnd(): void {}

  get hasEnded(): boolean {
    return this.stream === 'stopped' || this.stream === 'failed'
  }

  get hasAllUsage(): boolean {
    return this.hasInputCounts && this.hasFinalOutputCount && this.malformedEvents === 0
  }

  /** Whether the provider reports usage for this response, but does not bill it. */
  get isUnbilled(): boolean {
    return false
  }

  /** Returns new objects. The first item is the usage of `model`, which answered the request. */
  getUsageItems(model: string): UsageItem[] {
    return [this.mode ? { model, mode: this.mode, ...this.counts } : { model, ...this.counts }]
  }

  countOutputText(events: string): void {
    const pattern = this.outputTextPattern
    pattern.lastIndex = 0
    for (let match = pattern.exec(events); match; match = pattern.exec(events))
      this.outputTextBytes += (match[1] as string).length
  }

  /** Records that the provider reported `error` instead of completing the response. */
  fail(error: Json): void {
    this.stream = 'failed'
    this.error = error ?? null
  }

  protected setModel(model: unknown): void {
    if (typeof model === 'string' && model !== '') this.model = model
  }
}
