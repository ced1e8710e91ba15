export interface Usage {
  input_tokens: number
  output_tokens: number
  cache_read_input_tokens: number
  cache_creation_input_tokens: number
}

export const DEFAULT_USAGE: Usage = {
  input_tokens: 1200,
  output_tokens: 340,
  cache_read_input_tokens: 300,
  cache_creation_input_tokens: 50,
}

export const formatSseEvent = (event: { type: string; [field: string]: unknown }): string =>
  `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`

export const buildMessageResponse = (model: string, usage = DEFAULT_USAGE) => ({
  id: 'msg_simulated',
  type: 'message',
  role: 'assistant',
  model,
  content: [{ type: 'text', text: `Hello from ${model}.` }],
  stop_reason: 'end_turn',
  stop_sequence: null,
  usage,
})

/** Returns the streaming form of `buildMessageResponse`, one server-sent event per element. */
export function buildMessageEvents(model: string, usage = DEFAULT_USAGE): string[] {
  const message = { ...buildMessageResponse(model, { ...usage, output_tokens: 1 }), content: [], stop_reason: null }
  const deltas = ['Hello ', 'from ', `${model}.`].map((text) => ({ type: 'text_delta', text }))
  return [
    { type: 'message_start', message },
    { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } },
    ...deltas.map((delta) => ({ type: 'content_block_delta', index: 0, delta })),
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage: { output_tokens: usage.output_tokens } },
    { type: 'message_stop' },
  ].map(formatSseEvent)
}

export const buildErrorResponse = (type: string, message: string) => ({ type: 'error', error: { type, message } })

/** Returns the `model` and `stream` fields of `body`, or null and false if it is not JSON. */
export function parseRequestBody(body: Buffer): { model: string | null; stream: boolean } {
  try {
    const { model, stream } = JSON.parse(body.toString())
    return { model: typeof model === 'string' ? model : null, stream: stream === true }
  } catch {
    return { model: null, stream: false }
  }
}
