import { buildChatCompletion, buildChatEvents, buildResponsesBody, buildResponsesEvents } from './openai-responses.ts'
import { buildErrorResponse, buildMessageEvents, buildMessageResponse, DEFAULT_USAGE } from './responses.ts'

export interface MockResponse {
  status?: number
  headers?: Record<string, string>
  headersAfterMs?: number
  /** One write per element. A number is a delay in milliseconds. */
  body?: ReadonlyArray<string | Uint8Array | number>
  termination?: 'end' | 'reset' | 'stall'
}

export const EVENT_STREAM_HEADERS = { 'content-type': 'text/event-stream' }

export const buildJsonResponse = (status: number, body: unknown, headers = {}): MockResponse => ({
  status,
  headers: { 'content-type': 'application/json', ...headers },
  body: [JSON.stringify(body)],
})

interface ReceivedRequest {
  url: string
  body: Buffer
  model: string | null
  stream: boolean
}

/** Returns the response of a healthy provider, on any of the three APIs. */
export function getDefaultResponse({ url, body, model, stream }: ReceivedRequest): MockResponse {
  const path = url.replace(/\/*(\?.*)?$/, '')
  const modelId = model ?? 'unknown'
  const selectResponse = (events: string[], json: object): MockResponse =>
    stream ? { headers: EVENT_STREAM_HEADERS, body: events } : buildJsonResponse(200, json)
  if (path.endsWith('/v1/messages/count_tokens') || path.endsWith('/responses/input_tokens'))
    return buildJsonResponse(200, { input_tokens: DEFAULT_USAGE.input_tokens })
  if (path.endsWith('/v1/messages')) return selectResponse(buildMessageEvents(modelId), buildMessageResponse(modelId))
  if (path.endsWith('/responses') || path.endsWith('/responses/compact'))
    return selectResponse(buildResponsesEvents(modelId), buildResponsesBody(modelId))
  if (!path.endsWith('/chat/completions'))
    return buildJsonResponse(404, buildErrorResponse('not_found_error', 'Not found'))
  const includesUsage = stream && JSON.parse(body.toString()).stream_options?.include_usage === true
  return selectResponse(buildChatEvents(modelId, includesUsage), buildChatCompletion(modelId))
}
