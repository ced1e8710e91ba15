import type { IncomingMessage } from 'node:http'
import type { Cancel, Clock } from '../../ports.ts'
import type { RefusalCode } from './errors.ts'

/**
 * Node reads up to 2 MB from a socket per event loop iteration. In very small chunks, that would block every other
 * request.
 */
const CHUNKS_PER_ITERATION = 4096
/**
 * How long the remainder of a refused body is read and discarded, so that a client that is still sending can read the
 * error.
 */
const LINGER_TIMEOUT_MS = 30_000

export interface UploadSettings {
  clock: Clock
  maxRequestBytes: number
  uploadTimeoutMs: number
}

export interface UploadListener {
  onChunk(bytes: Buffer): void
  onEnd(): void
  onRefusal(code: RefusalCode): void
}

/**
 * Reads the body of `request`, enforcing `maxRequestBytes` and `uploadTimeoutMs`. `listener` is not called after
 * cancellation.
 */
export function receiveBody(request: IncomingMessage, settings: UploadSettings, listener: UploadListener): Cancel {
  let sizeBytes = 0
  let chunkCount = 0
  const cancelTimeout = settings.clock.setTimeout(settings.uploadTimeoutMs, () => listener.onRefusal('upload-too-slow'))
  const handleData = (bytes: Buffer) => {
    sizeBytes += bytes.length
    if (++chunkCount % CHUNKS_PER_ITERATION === 0) {
      request.pause()
      settings.clock.setImmediate(() => request.resume())
    }
    if (sizeBytes > settings.maxRequestBytes) listener.onRefusal('request-too-large')
    else listener.onChunk(bytes)
  }
  const handleEnd = () => {
    cancelUpload()
    listener.onEnd()
  }
  const cancelUpload = () => {
    cancelTimeout()
    request.off('data', handleData).off('end', handleEnd)
  }
  request.on('data', handleData).on('end', handleEnd)
  return cancelUpload
}

export function discardRemainingBody(request: IncomingMessage, clock: Clock): void {
  const { socket } = request.resume()
  if (request.complete || socket.destroyed) return
  const cancelTimeout = clock.setTimeout(LINGER_TIMEOUT_MS, () => socket.destroy())
  const cancelLingerTimeout = () => {
    cancelTimeout()
    socket.off('close', cancelLingerTimeout)
  }
  request.once('end', cancelLingerTimeout)
  socket.on('close', cancelLingerTimeout)
}
