import type { UsageItem } from '../../protocol/ledger.ts'
import { createEmptyCounts, type Json, parseCount } from '../metering/response-summary.ts'
import { type Api, parseOutputLimit } from './api.ts'
import { compileBodySchema } from './body-schema.ts'
import { COMMON_FIELDS, formatOpenAiError, getCommonOptions, OpenAiSummary } from './openai.ts'

// `response.created` repeats the request's instructions and tools and has no usage, so it is not parsed.
const USAGE_EVENT_PATTERN = /response\.(?:completed|incomplete|failed)|"error"(?!: ?null)|event: ?error/g
const OUTPUT_TEXT_PATTERN = /"delta": ?"([^"\\\n]*(?:\\.[^"\\\n]*)*)"/g
/** `tool_usage.image_gen` does not name its model, so the operator's prices file can price it under this id. */
const IMAGE_GENERATION_MODEL = 'image_generation'

/** Tools are defined at the top level, in input items, and in the `add` and `replace` lists of a configuration update. */
const TOOL_PATHS = ['tools', 'input.tools', 'input.tools.add.definition', 'input.tools.replace.definition']

class ResponsesSummary extends OpenAiSummary {
  readonly usageEventPattern = USAGE_EVENT_PATTERN
  readonly outputTextPattern = OUTPUT_TEXT_PATTERN
  #imageUsage: Json = null

  parseEvent(type: unknown, { response }: Json): void {
    if (type !== 'response.completed' && type !== 'response.incomplete' && type !== 'response.failed') return
    this.parseBody(response ?? {})
    if (type === 'response.failed') this.fail(response?.error)
    else this.stream = 'stopped'
  }

  parseBody(response: Json): void {
    const { usage, tool_usage, output } = response
    this.parseMetadata(response)
    this.parseCounts(usage?.input_tokens, usage?.input_tokens_details, usage?.output_tokens)
    this.counts.web_search_requests = parseCount(tool_usage?.web_search?.num_requests) ?? countSearchCalls(output)
    this.#imageUsage = tool_usage?.image_gen
  }

  override getUsageItems(model: string): UsageItem[] {
    const items = super.getUsageItems(model)
    const input_tokens = parseCount(this.#imageUsage?.input_tokens) ?? 0
    const output_tokens = parseCount(this.#imageUsage?.output_tokens) ?? 0
    if (input_tokens + output_tokens > 0)
      items.push({ ...createEmptyCounts(), model: IMAGE_GENERATION_MODEL, input_tokens, output_tokens })
    return items
  }
}

/** Counts the billed items of `output`. Opening a page and searching within it are free. */
const countSearchCalls = (output: Json): number =>
  Array.isArray(output)
    ? output.filter((item) => item?.type === 'web_search_call' && (item.action?.type ?? 'search') === 'search').length
    : 0

export const openAiResponsesApi: Api = {
  name: 'openai-responses',
  basePathPrefix: '/v1',
  endpoints: new Map([
    ['/v1/responses', 'generation'],
    ['/v1/responses/compact', 'generation'],
    ['/v1/responses/input_tokens', 'token-count'],
  ]),
  bodySchema: compileBodySchema({
    models: [
      'moderation.model',
      ...TOOL_PATHS.flatMap((path) => [`${path}.model`, `${path}.svg.model`, `${path}.tools.model`]),
    ],
    fields: [...COMMON_FIELDS, 'max_output_tokens', 'previous_response_id'],
  }),
  getRequestOptions: (fields) => getCommonOptions(fields, parseOutputLimit(fields.get('max_output_tokens')?.value)),
  createResponseSummary: () => new ResponsesSummary(),
  formatError: formatOpenAiError,
}
