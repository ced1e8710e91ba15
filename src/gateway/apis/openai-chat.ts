import type { Json } from '../metering/response-summary.ts'
import { type Api, type BodyEdit, parseOutputLimit } from './api.ts'
import { compileBodySchema, type ScannedField, type ScannedFields } from './body-schema.ts'
import { COMMON_FIELDS, formatOpenAiError, getCommonOptions, OpenAiSummary } from './openai.ts'

// With `include_usage`, every chunk but the last has `"usage":null`.
const USAGE_EVENT_PATTERN = /"usage": ?\{|\[DONE\]|"error"(?!: ?null)|event: ?error/g
const OUTPUT_TEXT_PATTERN = /"(?:content|reasoning_content|arguments)": ?"([^"\\\n]*(?:\\.[^"\\\n]*)*)"/g
const INCLUDE_USAGE_MEMBER = '"include_usage":true'

class ChatSummary extends OpenAiSummary {
  readonly usageEventPattern = USAGE_EVENT_PATTERN
  readonly outputTextPattern = OUTPUT_TEXT_PATTERN

  parseEvent(type: unknown, chunk: Json): void {
    if (type === '[DONE]') this.stream = 'stopped'
    else this.parseBody(chunk)
  }

  parseBody(completion: Json): void {
    const { usage } = completion
    this.parseMetadata(completion)
    this.parseCounts(usage?.prompt_tokens, usage?.prompt_tokens_details, usage?.completion_tokens)
  }

  /** Some compatible providers end a stream after its usage, without `[DONE]`. */
  override onStreamEnd(): void {
    if (this.hasFinalOutputCount && !this.hasEnded) this.stream = 'stopped'
  }
}

function getMaxOutputTokens(fields: ScannedFields): number {
  const limits = ['max_completion_tokens', 'max_tokens'].map((name) => fields.get(name)?.value)
  const [firstLimit, secondLimit = firstLimit] = limits.filter((limit) => limit != null)
  // Compatible servers convert a numeric string.
  const choiceCount = Math.min(Math.max(Math.ceil(Number(fields.get('n')?.value)) || 1, 1), Number.MAX_SAFE_INTEGER)
  return Math.max(parseOutputLimit(firstLimit), parseOutputLimit(secondLimit)) * choiceCount
}

/** Returns the edit that sets `stream_options.include_usage`, or null if it is set or has a type that is invalid. */
function getUsageEdit(fields: ScannedFields): BodyEdit | null {
  const replaceValue = ({ start, value }: ScannedField, text: string) => ({
    start,
    end: start + `${value}`.length,
    text,
  })
  const insertMember = ({ start, isEmptyObject }: ScannedField, member: string) => ({
    start: start + 1,
    end: start + 1,
    text: isEmptyObject ? member : `${member},`,
  })
  const options = fields.get('stream_options')
  const includeUsage = fields.get('stream_options.include_usage')
  if (includeUsage) return (includeUsage.value ?? false) === false ? replaceValue(includeUsage, 'true') : null
  if (!options) return insertMember(fields.get('') as ScannedField, `"stream_options":{${INCLUDE_USAGE_MEMBER}}`)
  if (options.value === null) return replaceValue(options, `{${INCLUDE_USAGE_MEMBER}}`)
  const isObject = typeof options.value === 'object' && !Array.isArray(options.value)
  return isObject ? insertMember(options, INCLUDE_USAGE_MEMBER) : null
}

export const openAiChatApi: Api = {
  name: 'openai-chat',
  basePathPrefix: '/v1',
  endpoints: new Map([['/v1/chat/completions', 'generation']]),
  bodySchema: compileBodySchema({
    models: ['tools.model', 'moderation.model', 'models.model'],
    // OpenRouter tries each model in `models` if the first one fails.
    shorthandModels: ['models'],
    fields: [
      ...COMMON_FIELDS,
      ...['max_completion_tokens', 'max_tokens', 'n', 'stream_options', 'stream_options.include_usage'],
    ],
  }),
  getRequestOptions(fields) {
    const options = getCommonOptions(fields, getMaxOutputTokens(fields))
    if (options.isStreaming) options.usageEdit = getUsageEdit(fields)
    return options
  },
  createResponseSummary: () => new ChatSummary(),
  formatError: formatOpenAiError,
}
