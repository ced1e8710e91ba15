import { Readable } from 'node:stream'
import { checkBody } from './admission.ts'
import { BufferedBody, BufferQuota } from './buffered-body.ts'
import type { ProxyContext } from './context.ts'
import { Dispatch } from './dispatch.ts'
import type { Exchange } from './exchange.ts'
import { omitHeaders } from './headers.ts'
import type { ScannedValues } from './scanned-values.ts'
import { receiveBody } from './upload.ts'

/** The length of the prefix of an unbuffered body that is scanned for the ledger. */
const SCANNED_PREFIX_BYTES = 1024 * 1024

function describeRequest(
  exchange: Exchange,
  { model, additionalModels, fields }: ScannedValues,
  bodyBytes: number,
): void {
  exchange.description = {
    model,
    additionalModels,
    options: exchange.admission.api.getRequestOptions(fields),
    bodyBytes,
  }
}

/** Buffers and validates the complete body before sending any byte upstream. */
export function forwardBufferedBody(context: ProxyContext, exchange: Exchange): void {
  const { lease, api, head } = exchange.admission
  const body = new BufferedBody(context.bufferQuota, lease.keyId)

  const cancelUpload = receiveBody(exchange.request, context, {
    onChunk: (bytes) => body.addChunk(bytes) || exchange.refuseRequest('gateway-busy'),
    onRefusal: (code) => exchange.refuseRequest(code),
    onEnd() {
      exchange.state = 'validating'
      context.bodyValidator.validateRequestBody(body.chunks, api.bodySchema, (result) => {
        if (result.refusal) exchange.refuseRequest(result.refusal)
        else if (!exchange.isSettled) validateValues(result.values)
      })
    },
  })
  exchange.releaseBody = () => {
    cancelUpload()
    body.release()
  }

  function validateValues(values: ScannedValues): void {
    describeRequest(exchange, values, body.sizeBytes)
    const refusal = checkBody(lease, values, exchange.description.options)
    if (refusal) exchange.refuseRequest(refusal)
    else dispatchBody()
  }

  function dispatchBody(): void {
    const { usageEdit } = exchange.description.options
    if (usageEdit) body.applyEdit(usageEdit)
    if (usageEdit || head.contentLength === null)
      head.forwarded = [...omitHeaders(head.forwarded, ['content-length']), 'content-length', String(body.sizeBytes)]
    new Dispatch(context, exchange, { buffered: body }).startAttempt()
  }
}

/** Streams the body upstream without validation, with backpressure. */
export function forwardStreamedBody(context: ProxyContext, exchange: Exchange): void {
  const { isChunked, contentLength } = exchange.admission.head
  const createStream = () => (isChunked || contentLength ? createBodyStream(context, exchange) : null)
  new Dispatch(context, exchange, { createStream }).startAttempt()
}

function createBodyStream(context: ProxyContext, exchange: Exchange): Readable {
  const { request, admission } = exchange
  // undici destroys a body that it cannot send. A separate stream keeps that from destroying the client connection.
  const body = new Readable({ read: () => void request.resume() }).on('error', () => {})
  let prefix: BufferedBody | null = new BufferedBody(new BufferQuota(SCANNED_PREFIX_BYTES, SCANNED_PREFIX_BYTES), '')
  let receivedBytes = 0
  const scanPrefix = () => {
    if (prefix) describeRequest(exchange, context.bodyValidator.scanPrefix(prefix.chunks, admission.api.bodySchema), 0)
    exchange.description.bodyBytes = receivedBytes
    prefix = null
  }
  const cancelUpload = receiveBody(request, context, {
    onChunk(bytes) {
      receivedBytes += bytes.length
      if (prefix && !prefix.addChunk(bytes)) scanPrefix()
      exchange.capture?.write('request', bytes)
      if (!body.push(bytes)) request.pause()
    },
    onRefusal: (code) => exchange.refuseRequest(code),
    onEnd() {
      body.push(null)
      scanPrefix()
    },
  })
  exchange.releaseBody = () => {
    cancelUpload()
    scanPrefix()
  }
  return body
}
