import { Socket } from 'node:net'

/** Shared by all sockets: each chunk is copied out of it before the next read. */
const readBuffer = Buffer.allocUnsafeSlow(64 * 1024)

/** The chunk that has just arrived on `pendingSocket`. Both are set only while that socket emits `readable`. */
let pendingChunk: Buffer | null = null
let pendingSocket: Socket | null = null

function readPendingChunk(this: Socket, size?: number): Buffer | null {
  if (this !== pendingSocket || size !== undefined) return Socket.prototype.read.call(this, size)
  pendingSocket = null
  return pendingChunk
}

/** Returns false to stop reading until the consumer calls `read`. */
function deliverChunk(this: Socket, sizeBytes: number): boolean {
  const chunk = Buffer.allocUnsafe(sizeBytes)
  readBuffer.copy(chunk, 0, 0, sizeBytes)
  if (this.readableLength > 0) return this.push(chunk)
  this.read = readPendingChunk
  pendingChunk = chunk
  pendingSocket = this
  this.emit('readable')
  const isConsumed = pendingSocket === null
  pendingSocket = pendingChunk = null
  return isConsumed || this.push(chunk)
}

/**
 * Connect options for a socket whose consumer calls `read()` on `readable`, as undici does. A chunk reaches that consumer
 * in the read callback itself, which saves a native allocation and two `process.nextTick` callbacks for each event of a
 * stream. A chunk that is not consumed at once enters the socket's buffer, with the usual backpressure.
 */
export const DIRECT_READ_OPTIONS = { onread: { buffer: readBuffer, callback: deliverChunk } }
