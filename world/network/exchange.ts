import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Socket } from 'node:net'
import type { Exchange } from '../core/exchange.ts'
import type { SimSocket } from './socket.ts'

export type { Exchange }

// The body fields that the timeline shows for a message.
const REQUEST_FIELDS = ['mint_attempt_id', 'model', 'effective_model', 'kind', 'expected_revision']
const RESPONSE_FIELDS = ['credential_state', 'key_id', 'code', 'revision', 'detail']
const MAX_SUMMARISED_BYTES = 64 * 1024

const parsedBodies = new WeakMap<Buffer[], { chunkCount: number; fields: Record<string, unknown> }>()

/** Returns the fields of a JSON object body, or `{}` for any other body. Callers share the result. */
export function parseJsonFields(chunks: Buffer[]): Readonly<Record<string, unknown>> {
  const cached = parsedBodies.get(chunks)
  if (cached?.chunkCount === chunks.length) return cached.fields
  const text = (chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks)).toString().trimStart()
  let fields = {}
  try {
    if (text.startsWith('{')) fields = JSON.parse(text)
  } catch {}
  parsedBodies.set(chunks, { chunkCount: chunks.length, fields })
  return fields
}

function summarizeBody(chunks: Buffer[], names: string[]): string {
  if (chunks.reduce((sum, chunk) => sum + chunk.length, 0) > MAX_SUMMARISED_BYTES) return ''
  const fields = parseJsonFields(chunks)
  const presentNames = names.filter((name) => fields[name] != null && typeof fields[name] !== 'object')
  return presentNames
    .map((name) => ` ${name.endsWith('revision') ? 'r' : ''}${String(fields[name]).slice(0, 80)}`)
    .join('')
}

const openResponsesBySocket = new WeakMap<Socket, Map<ServerResponse, Exchange>>()

/** Records the HTTP chunks that a server frames itself and writes directly to `socket`, as the gateway's relay does. */
function observeFramedWrites(socket: Socket): Map<ServerResponse, Exchange> {
  const openResponses = new Map<ServerResponse, Exchange>()
  const write = socket.write.bind(socket) as (...args: unknown[]) => boolean
  socket.write = (...args: unknown[]) => {
    const [, size = '', data] = (typeof args[0] === 'string' && /^([0-9a-f]+)\r\n(.+)\r\n$/s.exec(args[0])) || []
    if (data?.length === Number.parseInt(size, 16))
      for (const [outgoing, { response }] of openResponses)
        if (outgoing.socket) response.push(Buffer.from(data, 'latin1'))
    return write(...args)
  }
  return openResponses
}

/** Observes a request without consuming it, so that the server's read rate and backpressure are unaffected. */
export function observeExchange(id: number, incoming: IncomingMessage, outgoing: ServerResponse): Exchange {
  const { process, peer } = incoming.socket as unknown as SimSocket
  const { context, name: to } = process.host
  const from = peer?.process.host.name ?? ''
  const { method = '', url = '', headers } = incoming
  const exchange: Exchange = {
    id,
    from,
    wasSenderAlive: peer?.process.isAlive ?? false,
    to,
    method,
    url,
    headers,
    request: [],
    status: null,
    response: [],
    get sentStatus() {
      return outgoing.headersSent ? outgoing.statusCode : null
    },
  }
  // The `Date` header would use the real clock.
  outgoing.sendDate = false

  const [clientId, serverId] = [peer?.process.id, process.id]
  context.recordEvent('message', from, `${method} ${url}`, to, {
    requestId: id,
    processId: clientId,
    toProcessId: serverId,
  })
  const requestEvent = context.trace.at(-1)
  context.emitExchange('request', exchange)

  const openResponses = openResponsesBySocket.getOrInsertComputed(incoming.socket, observeFramedWrites)
  openResponses.set(outgoing, exchange)
  outgoing.once('close', () => openResponses.delete(outgoing))

  const push = incoming.push.bind(incoming)
  incoming.push = (chunk: Buffer | null) => {
    if (chunk) exchange.request.push(Buffer.from(chunk))
    else if (!context.isFinished) {
      if (requestEvent) requestEvent.text += summarizeBody(exchange.request, REQUEST_FIELDS)
      context.emitExchange('request-end', exchange)
    }
    return push(chunk)
  }

  for (const name of ['write', 'end'] as const) {
    const original = outgoing[name].bind(outgoing) as (...args: unknown[]) => never
    outgoing[name] = (...args: unknown[]) => {
      const [chunk] = args
      if (typeof chunk === 'string' || chunk instanceof Uint8Array) exchange.response.push(Buffer.from(chunk as string))
      if (name === 'end' && process.isAlive && exchange.status === null && !incoming.socket?.destroyed) {
        exchange.status = outgoing.statusCode
        context.recordEvent(
          'message',
          to,
          `${exchange.status}${summarizeBody(exchange.response, RESPONSE_FIELDS)}`,
          from,
          { requestId: id, processId: serverId, toProcessId: clientId },
        )
        context.emitExchange('response', exchange)
      }
      return original(...args)
    }
  }
  return exchange
}
