import type { ServerResponse } from 'node:http'
import type { Dispatcher } from 'undici'
import { getErrorCode } from '../../protocol/failure.ts'
import { isEventStream, ResponseReader } from '../metering/response-reader.ts'
import type { ResponseSummary } from '../metering/response-summary.ts'
import { UsageChunkFilter } from '../metering/usage-chunk-filter.ts'
import type { FailureCode } from './errors.ts'
import { omitHeaders, type ParsedResponseHeaders, parseResponseHeaders } from './headers.ts'
import type { TerminationReason } from './termination.ts'

const TIMEOUT_CODES = ['UND_ERR_CONNECT_TIMEOUT', 'UND_ERR_HEADERS_TIMEOUT', 'UND_ERR_BODY_TIMEOUT']
const EMPTY_BUFFER = Buffer.alloc(0)
const RESOLVED = Promise.resolve()
/** Above this size, copying a chunk into one frame costs more than the writes that it saves. */
const MAX_FRAMED_BYTES = 8192
/** A longer error response is sent to the client, and does not fail over. */
const MAX_DEFERRED_BYTES = 64 * 1024

export interface RelayOwner {
  readonly response: ServerResponse
  readonly summary: ResponseSummary
  /** Whether an error response is withheld until it is complete, so that another account can be tried instead. */
  readonly canFailOver: boolean
  /** Whether the gateway added `stream_options.include_usage` to the request. */
  readonly hasUsageEdit: boolean
  /** Called before the first byte is sent to the client, unless the response is withheld until `onRelayEnd`. */
  onCommit(): void
  /** Called for the upstream's bytes until `onRelayEnd`. */
  onResponseBytes(bytes: Buffer): void
  /** Called at most once. The remaining bytes are held until `releaseHeldChunks` or `close`. */
  onRelayEnd(terminationReason: TerminationReason): void
}

/**
 * Relays one response from undici to the client. The chunks of one socket read are sent as one write, in the same event
 * loop iteration. The bytes that complete the response are held until the ledger row is recorded and
 * `releaseHeldChunks` is called.
 */
export class Relay implements Dispatcher.DispatchHandler {
  /** The upstream status code, or null before its headers arrive. */
  statusCode: number | null = null
  head: ParsedResponseHeaders | null = null
  reader: ResponseReader | null = null
  /** False until a connection is open. Before that, the provider cannot have billed the request. */
  hasSentRequest = false
  readonly #owner: RelayOwner
  #headers: string[] | null = null
  #filter: UsageChunkFilter | null = null
  #deferredBytes = 0
  #remainingBytes = Number.POSITIVE_INFINITY
  #pendingChunks: Buffer[] = []
  #heldChunks: Buffer[] = []
  #upstreamState: 'open' | 'ended' | 'failed' = 'open'
  #outputState: 'streaming' | 'deferring' | 'holding' | 'released' | 'closed' = 'streaming'
  #isFlushScheduled = false
  #isAwaitingDrain = false
  #controller: Dispatcher.DispatchController | null = null

  constructor(owner: RelayOwner) {
    this.#owner = owner
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller
    if (this.#outputState === 'closed') this.#abortUpstream()
    else this.hasSentRequest = true
  }

  onResponseStart(controller: Dispatcher.DispatchController, statusCode: number): void {
    if (statusCode < 200) return
    // Always buffers over HTTP/1.1, which `allowH2: false` guarantees.
    this.head = parseResponseHeaders(controller.rawHeaders as Buffer[])
    const { forwarded, contentType, contentEncoding, contentLength } = this.head
    const { summary, canFailOver, hasUsageEdit } = this.#owner
    this.statusCode = statusCode
    this.reader = new ResponseReader(summary, contentType, contentEncoding)
    this.#headers = forwarded
    if (hasUsageEdit && statusCode === 200 && !this.reader.isCompressed && !contentType.includes('json')) {
      this.#filter = new UsageChunkFilter()
      this.#headers = omitHeaders(forwarded, ['content-length'])
    }
    // Stops nginx from buffering the stream.
    if (isEventStream(contentType) && !forwarded.some((name) => /^x-accel-buffering$/i.test(name)))
      this.#headers.push('x-accel-buffering', 'no')
    if (statusCode >= 400 && canFailOver) this.#outputState = 'deferring'
    this.#remainingBytes = contentLength ?? Number.POSITIVE_INFINITY
    this.#scheduleFlush()
  }

  onResponseData(controller: Dispatcher.DispatchController, bytes: Buffer): void {
    this.#pendingChunks.push(bytes)
    this.#remainingBytes -= bytes.length
    this.#scheduleFlush()
    // A pause on the last byte would delay `onResponseEnd`, and the client would have the complete response with no row.
    if (this.#remainingBytes !== 0 && (this.#isAwaitingDrain || this.#outputState === 'holding')) controller.pause()
  }

  onResponseEnd(): void {
    this.#upstreamState = 'ended'
    this.#scheduleFlush()
  }

  onResponseError(_controller: Dispatcher.DispatchController, error: Error): void {
    if (this.#outputState === 'closed') return
    const cause = getErrorCode(error)
    // 204 and 304 have no body, but undici reports a missing body if they have a `content-length`.
    if (this.statusCode === 204 || this.statusCode === 304) this.onResponseEnd()
    else if (!TIMEOUT_CODES.includes(cause)) this.#failResponse('upstream-unreachable', cause)
    else this.#failResponse(this.hasSentRequest ? 'upstream-timeout' : 'upstream-connect-timeout', cause)
  }

  /** Sends the client the bytes received so far, then closes its connection. */
  #failResponse(code: FailureCode, cause: string): void {
    this.#upstreamState = 'failed'
    const bytes = this.#consumePendingChunks()
    if (bytes.length > 0) this.#heldChunks.push(bytes)
    if (this.#outputState === 'released') this.releaseHeldChunks()
    else this.#holdAndEnd({ kind: 'failed', code, cause })
  }

  releaseHeldChunks(): void {
    if (this.#outputState === 'closed') return
    this.#outputState = 'released'
    this.#sendBytes(this.#heldChunks.length === 1 ? (this.#heldChunks[0] as Buffer) : Buffer.concat(this.#heldChunks))
    this.#heldChunks.length = 0
    if (this.#upstreamState === 'open' && !this.#isAwaitingDrain) this.#controller?.resume()
  }

  /** Aborts the upstream request and stops writing to the client. */
  close(): void {
    this.#outputState = 'closed'
    this.#abortUpstream()
  }

  #abortUpstream(): void {
    if (this.#upstreamState !== 'ended') this.#controller?.abort(new Error('the request has ended'))
  }

  #scheduleFlush(): void {
    if (this.#isFlushScheduled) return
    this.#isFlushScheduled = true
    // `queueMicrotask` would allocate an async resource for each event.
    void RESOLVED.then(this.#flushChunks)
  }

  readonly #flushChunks = (): void => {
    this.#isFlushScheduled = false
    if (this.#outputState === 'closed' || this.#upstreamState === 'failed') return
    const bytes = this.#consumePendingChunks()
    const isLast = this.#upstreamState === 'ended' || this.#owner.summary.hasEnded
    if (this.#outputState === 'released' || (this.#outputState === 'streaming' && !isLast)) this.#sendBytes(bytes)
    else if (this.#outputState === 'deferring' && !isLast) this.#deferBytes(bytes)
    else {
      this.#heldChunks.push(bytes)
      this.#holdAndEnd({ kind: 'completed' })
    }
  }

  #deferBytes(bytes: Buffer): void {
    this.#heldChunks.push(bytes)
    this.#deferredBytes += bytes.length
    if (this.#deferredBytes <= MAX_DEFERRED_BYTES) return
    this.#outputState = 'streaming'
    this.#sendBytes(Buffer.concat(this.#heldChunks.splice(0)))
  }

  #holdAndEnd(terminationReason: TerminationReason): void {
    if (this.#outputState === 'holding') return
    this.#outputState = 'holding'
    this.#owner.onRelayEnd(terminationReason)
  }

  #consumePendingChunks(): Buffer {
    const chunks = this.#pendingChunks
    const bytes = chunks.length > 1 ? Buffer.concat(chunks) : (chunks[0] ?? EMPTY_BUFFER)
    this.#pendingChunks = []
    if (bytes.length > 0 && (this.#outputState === 'streaming' || this.#outputState === 'deferring')) {
      this.reader?.push(bytes)
      this.#owner.onResponseBytes(bytes)
    }
    return this.#filter ? this.#filter.filterBytes(bytes, this.#upstreamState !== 'open') : bytes
  }

  #sendBytes(bytes: Buffer): void {
    const { response } = this.#owner
    const headers = this.#headers
    this.#headers = null
    // An empty write still sends the headers, unmodified; `flushHeaders` would encode them as UTF-8.
    if (headers) response.writeHead(this.statusCode as number, headers)
    if (headers && this.#outputState === 'streaming') this.#owner.onCommit()
    // Chunks that are waiting for a scheduled flush must be sent before `response.end`.
    if (this.#upstreamState === 'ended' && !this.#isFlushScheduled) response.end(bytes)
    else if (!(headers ? response.write(bytes) : writeFramedChunk(response, bytes)) && !this.#isAwaitingDrain) {
      this.#isAwaitingDrain = true
      response.socket?.once('drain', () => {
        this.#isAwaitingDrain = false
        if (this.#upstreamState === 'open' && this.#outputState !== 'closed') this.#controller?.resume()
      })
    }
    if (this.#upstreamState !== 'failed') return
    const isComplete = this.#owner.summary.stream === 'stopped' && this.#remainingBytes === Number.POSITIVE_INFINITY
    if (isComplete) response.end()
    else response.socket?.destroySoon()
    this.close()
  }
}

/**
 * Writes `bytes` as one HTTP chunk in a single socket write. `response.write` uses four buffered writes and an extra
 * tick.
 */
function writeFramedChunk(response: ServerResponse, bytes: Buffer): boolean {
  const { socket, chunkedEncoding } = response
  const { length } = bytes
  if (!chunkedEncoding || !socket?.writable || length === 0 || length > MAX_FRAMED_BYTES) return response.write(bytes)
  return socket.write(`${length.toString(16)}\r\n${bytes.toString('latin1')}\r\n`, 'latin1')
}
