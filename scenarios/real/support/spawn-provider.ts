// Mock providers on loopback that serve all three APIs. Each request is appended to the file `logPath`, the first
// argument. If the prompt contains `TOOL <base64url of {name, input, repeat}>`, the first response is that tool call;
// with `repeat`, the first `MAX_TOOL_CALLS` are. A prompt that contains `STATUS <code>` gets that error status, and one that
// contains `REFUSE` gets a classifier refusal.
// `USAGE <base64url of a usage object>` sets the usage of a Messages response.
import { once } from 'node:events'
import { appendFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'

const [, , logPath] = process.argv
const [INPUT_TOKENS, OUTPUT_TOKENS] = [1200, 340]
const TOOL_RESULT_PATTERN = /"tool_result"|"(?:function|custom_tool)_call_output"|"role":"tool"/
const MAX_TOOL_CALLS = 20
let responseCount = 0

function findToolCall(body, conversation) {
  const encodedToolCall = /TOOL ([\w-]+)/.exec(conversation)?.[1]
  if (!encodedToolCall || !(body.tools?.length || conversation.includes('"additional_tools"'))) return null
  const toolCall = JSON.parse(Buffer.from(encodedToolCall, 'base64url').toString())
  const resultCount = conversation.split(TOOL_RESULT_PATTERN).length - 1
  return resultCount < (toolCall.repeat ? MAX_TOOL_CALLS : 1) ? toolCall : null
}

function buildMessagesResponse({ model, id, responseText, toolCall, body }) {
  const block = toolCall
    ? { type: 'tool_use', id: `toolu_${id}`, name: toolCall.name, input: toolCall.input }
    : { type: 'text', text: responseText }
  const isRefusal = JSON.stringify(body.messages ?? []).includes('REFUSE"')
  const stop_reason = isRefusal ? 'refusal' : toolCall ? 'tool_use' : 'end_turn'
  const stop_details = isRefusal ? { type: 'refusal', category: 'cyber', explanation: null } : null
  const encodedUsage = /USAGE ([\w-]+)/.exec(JSON.stringify(body.messages))?.[1]
  const usage = encodedUsage
    ? JSON.parse(Buffer.from(encodedUsage, 'base64url').toString())
    : { input_tokens: INPUT_TOKENS, output_tokens: OUTPUT_TOKENS }
  const message = { id: `msg_${id}`, type: 'message', role: 'assistant', model, content: [block], stop_reason, usage }
  const delta = toolCall
    ? { type: 'input_json_delta', partial_json: JSON.stringify(block.input) }
    : { type: 'text_delta', text: responseText }
  const events = [
    { type: 'message_start', message: { ...message, content: [], stop_reason: null } },
    {
      type: 'content_block_start',
      index: 0,
      content_block: { ...block, ...(toolCall ? { input: {} } : { text: '' }) },
    },
    { type: 'content_block_delta', index: 0, delta },
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason, stop_details }, usage },
    { type: 'message_stop' },
  ]
  return { json: message, events }
}

function buildResponsesResponse({ model, id, responseText, toolCall }) {
  const content = [{ type: 'output_text', text: responseText, annotations: [] }]
  const call = toolCall && { id: `fc_${id}`, call_id: `call_${id}`, name: toolCall.name, status: 'completed' }
  const item = !toolCall
    ? { type: 'message', id: `msg_${id}`, role: 'assistant', status: 'completed', content }
    : typeof toolCall.input === 'string'
      ? { ...call, type: 'custom_tool_call', input: toolCall.input }
      : { ...call, type: 'function_call', arguments: JSON.stringify(toolCall.input) }
  const usage = { input_tokens: INPUT_TOKENS, output_tokens: OUTPUT_TOKENS, total_tokens: INPUT_TOKENS + OUTPUT_TOKENS }
  const identity = { id: `resp_${id}`, object: 'response', created_at: 1, model }
  const response = { ...identity, status: 'completed', output: [item], usage }
  const position = { item_id: item.id, output_index: 0, content_index: 0 }
  const textEvents = [
    { type: 'response.content_part.added', ...position, part: { ...content[0], text: '' } },
    { type: 'response.output_text.delta', ...position, delta: responseText },
  ]
  const events = [
    { type: 'response.created', response: { ...identity, status: 'in_progress', output: [] } },
    { type: 'response.output_item.added', output_index: 0, item: toolCall ? item : { ...item, content: [] } },
    ...(toolCall ? [] : textEvents),
    { type: 'response.output_item.done', output_index: 0, item },
    { type: 'response.completed', response },
  ]
  return { json: response, events }
}

function buildChatResponse({ model, id, responseText, toolCall, body }) {
  const call = toolCall && { name: toolCall.name, arguments: JSON.stringify(toolCall.input) }
  const message = toolCall
    ? {
        role: 'assistant',
        content: null,
        tool_calls: [{ index: 0, id: `call_${id}`, type: 'function', function: call }],
      }
    : { role: 'assistant', content: responseText }
  const finish_reason = toolCall ? 'tool_calls' : 'stop'
  const usage = { prompt_tokens: INPUT_TOKENS, completion_tokens: OUTPUT_TOKENS }
  const chunk = { id: `chatcmpl-${id}`, object: 'chat.completion.chunk', created: 1, model }
  const events = [
    { ...chunk, choices: [{ index: 0, delta: message, finish_reason: null }] },
    { ...chunk, choices: [{ index: 0, delta: {}, finish_reason }] },
    ...(body.stream_options?.include_usage ? [{ ...chunk, choices: [], usage }] : []),
    '[DONE]',
  ]
  return {
    json: { ...chunk, object: 'chat.completion', choices: [{ index: 0, message, finish_reason }], usage },
    events,
  }
}

const formatEvent = (event) =>
  `${event.type ? `event: ${event.type}\n` : ''}data: ${event === '[DONE]' ? event : JSON.stringify(event)}\n\n`

/** The provider `exhausted` has no credit for the request that follows a tool call. */
function findError(providerName, conversation) {
  if (providerName === 'exhausted' && TOOL_RESULT_PATTERN.test(conversation))
    return { status: 400, type: 'invalid_request_error', message: 'Your credit balance is too low to access the API.' }
  const status = Number(/STATUS (\d+)/.exec(conversation)?.[1])
  return status ? { status, type: 'api_error', message: 'mock error' } : null
}

async function startProvider(providerName) {
  const server = createServer(async (request, response) => {
    const bodyText = await text(request)
    const body = bodyText ? JSON.parse(bodyText) : {}
    const { url, headers } = request
    const { model, service_tier, system, messages = body.input } = body
    const credential = headers['x-api-key'] ?? headers.authorization
    const logEntry = { provider: providerName, url, credential, model, service_tier, system, messages }
    appendFileSync(logPath, `${JSON.stringify(logEntry)}\n`)

    const conversation = JSON.stringify(messages ?? [])
    const error = findError(providerName, conversation)
    response.setHeader('content-type', body.stream && !error ? 'text/event-stream' : 'application/json')
    if (error) return response.writeHead(error.status).end(JSON.stringify({ type: 'error', error }))
    const buildResponse = url.includes('/responses')
      ? buildResponsesResponse
      : url.includes('/chat/')
        ? buildChatResponse
        : buildMessagesResponse
    const [responseText, toolCall] = [`reply from ${providerName}`, findToolCall(body, conversation)]
    const { json, events } = buildResponse({ model, id: ++responseCount, responseText, toolCall, body })
    response.end(body.stream ? events.map(formatEvent).join('') : JSON.stringify(json))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return [providerName, `http://127.0.0.1:${server.address().port}`]
}

const providerNames = ['anthropic', 'zai', 'openai', 'exhausted', 'elsewhere']
console.log(JSON.stringify(Object.fromEntries(await Promise.all(providerNames.map(startProvider)))))
