import { DEFAULT_USAGE, formatSseEvent, type Usage } from './responses.ts'

// Builders for both OpenAI APIs. Each takes `usage` as Anthropic counts it, and reports it as OpenAI does.

const getTextDeltas = (model: string): string[] => ['Hello ', 'from ', `${model}.`]

const countInputTokens = (usage: Usage): number =>
  usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens

const buildInputDetails = (usage: Usage) => ({
  cached_tokens: usage.cache_read_input_tokens,
  cache_write_tokens: usage.cache_creation_input_tokens,
})

/** Returns a body of the Responses API. `overrides` replaces its top-level fields. */
export const buildResponsesBody = (model: string, usage = DEFAULT_USAGE, overrides: object = {}) => ({
  id: 'resp_simulated',
  object: 'response',
  status: 'completed',
  error: null,
  model,
  service_tier: 'default',
  output: [
    {
      id: 'msg_simulated',
      type: 'message',
      role: 'assistant',
      content: [{ type: 'output_text', text: getTextDeltas(model).join(''), annotations: [] }],
    },
  ],
  usage: {
    input_tokens: countInputTokens(usage),
    input_tokens_details: buildInputDetails(usage),
    output_tokens: usage.output_tokens,
    total_tokens: countInputTokens(usage) + usage.output_tokens,
  },
  ...overrides,
})

/** Returns the streaming form of `buildResponsesBody`, one server-sent event per element. */
export function buildResponsesEvents(model: string, usage = DEFAULT_USAGE, overrides: object = {}): string[] {
  const response = buildResponsesBody(model, usage, overrides)
  const position = { item_id: 'msg_simulated', output_index: 0, content_index: 0 }
  return [
    {
      type: 'response.created',
      response: { ...response, status: 'in_progress', error: null, output: [], usage: null },
    },
    ...getTextDeltas(model).map((delta) => ({ type: 'response.output_text.delta', ...position, delta })),
    { type: 'response.output_item.done', output_index: 0, item: response.output[0] },
    { type: `response.${response.status}`, response },
  ].map(formatSseEvent)
}

export const buildChatCompletion = (model: string, usage = DEFAULT_USAGE) => ({
  id: 'chatcmpl-simulated',
  object: 'chat.completion',
  model,
  service_tier: 'default',
  choices: [
    { index: 0, message: { role: 'assistant', content: getTextDeltas(model).join('') }, finish_reason: 'stop' },
  ],
  usage: {
    prompt_tokens: countInputTokens(usage),
    prompt_tokens_details: buildInputDetails(usage),
    completion_tokens: usage.output_tokens,
    total_tokens: countInputTokens(usage) + usage.output_tokens,
  },
})

/** Returns the streaming form of `buildChatCompletion`. It has a usage chunk only if `includesUsage` is true. */
export function buildChatEvents(model: string, includesUsage: boolean, usage = DEFAULT_USAGE): string[] {
  const completion = { ...buildChatCompletion(model, usage), object: 'chat.completion.chunk' }
  const buildChunk = (delta: object, finish_reason: string | null) => ({
    ...completion,
    choices: [{ index: 0, delta, finish_reason }],
    usage: includesUsage ? null : undefined,
  })
  const chunks = [
    ...getTextDeltas(model).map((content) => buildChunk({ content }, null)),
    buildChunk({}, 'stop'),
    ...(includesUsage ? [{ ...completion, choices: [] }] : []),
  ]
  return [...chunks.map((chunk) => JSON.stringify(chunk)), '[DONE]'].map((data) => `data: ${data}\n\n`)
}

export const buildOpenAiError = (type: string, message: string, code: string | null = type) => ({
  error: { message, type, param: null, code },
})
