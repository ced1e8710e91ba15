import type { BodyEdit } from '../apis/api.ts'

/**
 * Consecutive chunks below this size are concatenated: a client may send single bytes, and each `Buffer` has about 100
 * bytes of overhead.
 */
const SMALL_CHUNK_BYTES = 4096
const MAX_SMALL_CHUNKS = 64
/** A body up to this size is not worth releasing early, and a single buffer is undici's fastest path. */
const SMALL_BODY_BYTES = 8192
/** The fraction of the quota that one key may use, unless a single request is allowed to be larger. */
const KEY_SHARE = 1 / 4

/** Limits the total size of the buffered bodies, and the part of it that one key holds. */
export class BufferQuota {
  #freeBytes: number
  readonly #maxBytesPerKey: number
  readonly #bytesByKeyId = new Map<string, number>()

  constructor(maxBufferedBytes: number, maxRequestBytes: number) {
    this.#freeBytes = maxBufferedBytes
    this.#maxBytesPerKey = Math.max(maxBufferedBytes * KEY_SHARE, maxRequestBytes)
  }

  tryAcquire(keyId: string, sizeBytes: number): boolean {
    const keyBytes = (this.#bytesByKeyId.get(keyId) ?? 0) + sizeBytes
    if (sizeBytes > this.#freeBytes || keyBytes > this.#maxBytesPerKey) return false
    this.#freeBytes -= sizeBytes
    this.#bytesByKeyId.set(keyId, keyBytes)
    return true
  }

  release(keyId: string, sizeBytes: number): void {
    const keyBytes = (this.#bytesByKeyId.get(keyId) ?? 0) - sizeBytes
    this.#freeBytes += sizeBytes
    if (keyBytes > 0) this.#bytesByKeyId.set(keyId, keyBytes)
    else this.#bytesByKeyId.delete(keyId)
  }
}

/** A request body in memory, counted against `quota` until it is released. */
export class BufferedBody {
  chunks: Buffer[] = []
  /** Unchanged by `release`. */
  sizeBytes = 0
  readonly #quota: BufferQuota
  readonly #keyId: string
  #acquiredBytes = 0
  #smallChunkCount = 0

  constructor(quota: BufferQuota, keyId: string) {
    this.#quota = quota
    this.#keyId = keyId
  }

  /** Returns false if `bytes` exceeds the remaining quota. */
  addChunk(bytes: Buffer): boolean {
    if (!this.#quota.tryAcquire(this.#keyId, bytes.length)) return false
    this.#acquiredBytes += bytes.length
    this.sizeBytes += bytes.length
    this.chunks.push(bytes)
    this.#smallChunkCount = bytes.length < SMALL_CHUNK_BYTES ? this.#smallChunkCount + 1 : 0
    if (this.#smallChunkCount === MAX_SMALL_CHUNKS) {
      const joined = Buffer.concat(this.chunks.splice(-MAX_SMALL_CHUNKS))
      this.chunks.push(joined)
      this.#smallChunkCount = joined.length < SMALL_CHUNK_BYTES ? 1 : 0
    }
    return true
  }

  applyEdit({ start, end, text }: BodyEdit): void {
    const before: Buffer[] = []
    const after: Buffer[] = []
    let offset = 0
    for (const chunk of this.chunks) {
      if (offset < start) before.push(chunk.subarray(0, start - offset))
      if (offset + chunk.length > end) after.push(chunk.subarray(Math.max(end - offset, 0)))
      offset += chunk.length
    }
    this.chunks = [...before, Buffer.from(text), ...after]
    this.sizeBytes += text.length - (end - start)
  }

  release(): void {
    if (this.#acquiredBytes > 0) this.#quota.release(this.#keyId, this.#acquiredBytes)
    this.#acquiredBytes = 0
    this.chunks = []
  }

  /**
   * Returns the body in a form that undici accepts.
   * @param isLastUse If true, the body is released as soon as it has been sent.
   */
  toRequestBody(isLastUse: boolean): Buffer | Iterable<Buffer> {
    if (this.sizeBytes > SMALL_BODY_BYTES) return this.#iterateChunks(isLastUse)
    const body = this.chunks.length === 1 ? (this.chunks[0] as Buffer) : Buffer.concat(this.chunks)
    if (isLastUse) this.release()
    return body
  }

  /** undici retains `options.body` until the response ends; an exhausted generator retains no buffers. */
  *#iterateChunks(isLastUse: boolean): Generator<Buffer> {
    yield* this.chunks
    if (isLastUse) this.release()
  }
}
