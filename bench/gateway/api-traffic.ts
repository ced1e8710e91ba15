import type { ApiName } from '../../src/protocol/api.ts'
import { buildChatCompletion, buildResponsesBody } from '../../world/providers/openai-responses.ts'
import { formatSseEvent } from '../../world/providers/responses.ts'
import { DELTA_TEXTS, EVENTS, JSON_RESPONSE, MODEL, RESPONSE_TEXT } from './traffic.ts'

/** The same conversation and generated text on each API. OpenAI's framing makes its streams longer. */
export interface ApiTraffic {
  path: string
  model: string
  /** Converts a request body of the Messages API. */
  convertBody(body: Buffer): Buffer
  jsonResponse: string
  events: readonly string[]
}

interface MessagesBody {
  stream: boolean
  max_tokens: number
  system: [{ text: string }]
  tools?: Array<{ name: string; description: string; input_schema: object }>
  messages: Array<{ role: string; content: string | ContentBlock[] }>
}

type ContentBlock =
  | { type: 'text'; text: string }
  | { type: 'tool_use'; id: string; name: string; input: object }
  | { type: 'tool_result'; tool_use_id: string; content: string }

const OPENAI_MODEL = 'gpt-6.2-sol'
const STREAMED_TEXT = DELTA_TEXTS.join('')

const createConverter = (convert: (body: MessagesBody) => object) => (body: Buffer) =>
  Buffer.from(JSON.stringify({ model: OPENAI_MODEL, ...convert(JSON.parse(body.toString())) }))

const convertMessages = ({ messages }: MessagesBody, convertBlock: (block: ContentBlock, role: string) => object) =>
  messages.flatMap(({ role, content }) =>
    typeof content === 'string' ? [{ role, content }] : content.map((block) => convertBlock(block, role)),
  )

const convertTools = ({ tools }: MessagesBody) =>
  tools?.map(({ input_schema, ...tool }) => ({ ...tool, parameters: input_schema }))

const toResponsesBody = createConverter((body) => ({
  stream: body.stream,
  max_output_tokens: body.max_tokens,
  instructions: body.system[0].text,
  tools: convertTools(body)?.map((tool) => ({ type: 'function', ...tool })),
  input: convertMessages(body, (block, role) => {
    if (block.type === 'text') return { role, content: block.text }
    return block.type === 'tool_use'
      ? { type: 'function_call', call_id: block.id, name: block.name, arguments: JSON.stringify(block.input) }
      : { type: 'function_call_output', call_id: block.tool_use_id, output: block.content }
  }),
}))

/** It does not ask for usage, so the gateway has to edit the request and filter the response. */
const toChatBody = createConverter((body) => ({
  stream: body.stream,
  max_completion_tokens: body.max_tokens,
  tools: convertTools(body)?.map((tool) => ({ type: 'function', function: tool })),
  messages: [
    { role: 'system', content: body.system[0].text },
    ...convertMessages(body, (block, role) => {
      if (block.type === 'text') return { role, content: block.text }
      if (block.type === 'tool_result') return { role: 'tool', tool_call_id: block.tool_use_id, content: block.content }
      const call = { name: block.name, arguments: JSON.stringify(block.input) }
      return { role, content: null, tool_calls: [{ id: block.id, type: 'function', function: call }] }
    }),
  ],
}))

const buildResponse = (text: string) =>
  buildResponsesBody(OPENAI_MODEL, undefined, {
    output: [{ id: 'msg_bench', type: 'message', role: 'assistant', content: [{ type: 'output_text', text }] }],
  })

function buildResponsesEvents(): string[] {
  const response = buildResponse(STREAMED_TEXT)
  const [item] = response.output
  const initialResponse = { ...response, status: 'in_progress', output: [], usage: null }
  return [
    { type: 'response.created', response: initialResponse },
    { type: 'response.in_progress', response: initialResponse },
    { type: 'response.output_item.added', output_index: 0, item: { ...item, content: [] } },
    ...DELTA_TEXTS.map((delta) => ({ type: 'response.output_text.delta', item_id: item?.id, output_index: 0, delta })),
    { type: 'response.output_item.done', output_index: 0, item },
    { type: 'response.completed', response },
  ].map(formatSseEvent)
}

function buildChatEvents(): string[] {
  const { id, model, usage } = buildChatCompletion(OPENAI_MODEL)
  const chunk = { id, object: 'chat.completion.chunk', model, usage: null }
  const deltas = [{ role: 'assistant' }, { content: '' }, ...DELTA_TEXTS.map((content) => ({ content }))]
  return [
    ...deltas.map((delta) => ({ ...chunk, choices: [{ index: 0, delta }] })),
    { ...chunk, choices: [{ index: 0, delta: {}, finish_reason: 'stop' }] },
    { ...chunk, choices: [], usage },
  ]
    .map((event) => `data: ${JSON.stringify(event)}\n\n`)
    .concat('data: [DONE]\n\n')
}

export const API_TRAFFIC: Record<ApiName, ApiTraffic> = {
  'anthropic-messages': {
    path: '/v1/messages?beta=true',
    model: MODEL,
    convertBody: (body) => body,
    jsonResponse: JSON_RESPONSE,
    events: EVENTS,
  },
  'openai-responses': {
    path: '/v1/responses',
    model: OPENAI_MODEL,
    convertBody: toResponsesBody,
    jsonResponse: JSON.stringify(buildResponse(RESPONSE_TEXT)),
    events: buildResponsesEvents(),
  },
  'openai-chat': {
    path: '/v1/chat/completions',
    model: OPENAI_MODEL,
    convertBody: toChatBody,
    jsonResponse: JSON.stringify({
      ...buildChatCompletion(OPENAI_MODEL),
      choices: [{ index: 0, message: { role: 'assistant', content: RESPONSE_TEXT }, finish_reason: 'stop' }],
    }),
    events: buildChatEvents(),
  },
}
