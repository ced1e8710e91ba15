import { brotliDecompressSync, constants, unzipSync, zstdDecompressSync } from 'node:zlib'
import { JsonPruner } from './json-pruner.ts'
import type { ResponseSummary } from './response-summary.ts'
import { SseReader } from './sse-reader.ts'

/** A longer JSON body is pruned as it arrives, instead of being buffered. */
const MAX_BUFFERED_JSON_BYTES = 1024 * 1024
/** A compressed response above either limit is relayed with its usage unknown. */
const MAX_COMPRESSED_BYTES = 4 * 1024 * 1024
const MAX_DECODED_BYTES = 16 * 1024 * 1024

const EVENT_STREAM_PATTERN = /^\s*text\/event-stream/i
/** Skips whitespace and a byte order mark. */
const FIRST_CHARACTER_PATTERN = /[^\s\xef\xbb\xbf]/
/** The first character of a comment, and of each field name, in an event stream. */
const EVENT_START_CHARACTERS = ':edir'

export const isEventStream = (contentType: string): boolean => EVENT_STREAM_PATTERN.test(contentType)

interface BodyReader {
  /** @param text Latin-1, one character per byte. */
  push(text: string): void
  end(): void
}

/**
 * Extracts usage from a copy of a response. The format is detected from the body, because providers mislabel it. Events
 * are parsed as they arrive; JSON and compressed bodies are parsed in `finish`.
 */
export class ResponseReader {
  readonly #summary: ResponseSummary
  readonly #encodings: string[]
  #bodyReader: BodyReader | null = null
  #compressedChunks: Buffer[] | null = []
  #receivedBytes = 0

  constructor(summary: ResponseSummary, contentType: string, contentEncoding: string) {
    this.#summary = summary
    this.#encodings = contentEncoding.toLowerCase().match(/\b(?!identity)[\w-]+/g) ?? []
    if (isEventStream(contentType)) summary.stream = this.isCompressed ? 'unread' : 'empty'
  }

  get isCompressed(): boolean {
    return this.#encodings.length > 0
  }

  push(bytes: Buffer): void {
    this.#receivedBytes += bytes.length
    if (!this.isCompressed) this.#pushText(bytes.toString('latin1'))
    else if (this.#receivedBytes > MAX_COMPRESSED_BYTES) this.#compressedChunks = null
    else this.#compressedChunks?.push(bytes)
  }

  /** Parses the buffered body. If `isComplete` is false, parses as many events as were received. */
  finish(isComplete: boolean): void {
    const chunks = this.#compressedChunks
    this.#compressedChunks = null
    try {
      if (chunks?.[0])
        this.#pushText(this.#encodings.reduceRight(decompressBody, Buffer.concat(chunks)).toString('latin1'))
    } catch {
      // A decompression error leaves the usage unknown.
    }
    if (isComplete) this.#bodyReader?.end()
    this.#bodyReader = null
  }

  #pushText(text: string): void {
    const start = this.#bodyReader ? 0 : text.search(FIRST_CHARACTER_PATTERN)
    if (start < 0) return
    this.#bodyReader ??= this.#createBodyReader(text.charAt(start))
    this.#bodyReader.push(text.slice(start))
  }

  #createBodyReader(firstCharacter: string): BodyReader {
    const summary = this.#summary
    const isLabelledStream = summary.stream !== 'none'
    if (firstCharacter !== '{' && (isLabelledStream || EVENT_START_CHARACTERS.includes(firstCharacter))) {
      summary.stream = 'empty'
      return new SseReader(summary)
    }
    summary.stream = 'none'
    return new JsonReader(summary)
  }
}

class JsonReader implements BodyReader {
  readonly #summary: ResponseSummary
  #text = ''
  #pruner: JsonPruner | null = null

  constructor(summary: ResponseSummary) {
    this.#summary = summary
  }

  push(text: string): void {
    this.#text += text
    if (this.#text.length > MAX_BUFFERED_JSON_BYTES) this.#pruner ??= new JsonPruner()
    if (!this.#pruner) return
    this.#pruner.push(this.#text)
    this.#text = ''
  }

  end(): void {
    const text = this.#pruner ? this.#pruner.output : this.#text
    if (text === null) return
    try {
      const body = JSON.parse(Buffer.from(text, 'latin1').toString())
      this.#summary.parseBody(body)
      if (body.error) this.#summary.fail(body.error)
    } catch {
      this.#summary.isInvalid = true
    }
  }
}

/** `finishFlush` is set so that a truncated stream yields its decodable prefix instead of throwing. */
function decompressBody(bytes: Buffer, encoding: string): Buffer {
  const maxOutputLength = MAX_DECODED_BYTES
  if (encoding === 'zstd') return zstdDecompressSync(bytes, { maxOutputLength, finishFlush: constants.ZSTD_e_flush })
  return encoding === 'br'
    ? brotliDecompressSync(bytes, { maxOutputLength, finishFlush: constants.BROTLI_OPERATION_FLUSH })
    : unzipSync(bytes, { maxOutputLength, finishFlush: constants.Z_SYNC_FLUSH })
}
