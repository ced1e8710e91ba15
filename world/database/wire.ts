// The subset of the PostgreSQL frontend/backend protocol (version 3) that multiplexes connections onto one session.

/** One statement as a client sent it: a Query message, or the extended-protocol messages up to a Sync. */
export interface WireStatement {
  /** The name in a leading SQL comment, or the first words of `text`. */
  name: string
  text: string
  messages: Buffer
}

const HEADER_BYTES = 5

function encodeMessage(type: string, ...parts: Array<string | Buffer>): Buffer {
  const message = Buffer.concat([Buffer.alloc(HEADER_BYTES, type), ...parts.map((part) => Buffer.from(part))])
  message.writeInt32BE(message.length - 1, 1)
  return message
}

const READY_FOR_QUERY = encodeMessage('Z', 'I')

/** AuthenticationOk, then ReadyForQuery. */
export const STARTUP_RESPONSE = Buffer.concat([encodeMessage('R', Buffer.alloc(4)), READY_FOR_QUERY])

export const encodeErrorResponse = (sqlState: string): Buffer =>
  Buffer.concat([encodeMessage('E', `SERROR\0C${sqlState}\0Msimulated error\0\0`), READY_FOR_QUERY])

export const isInTransaction = (response: Buffer): boolean => response.at(-1) !== READY_FOR_QUERY.at(-1)

/** Returns the SQLSTATE and message of the ErrorResponse in `response`, or null if it has none. */
export function findError(response: Buffer): string | null {
  for (let offset = 0; offset < response.length; offset += 1 + response.readInt32BE(offset + 1)) {
    if (response.toString('latin1', offset, offset + 1) !== 'E') continue
    const [, sqlState, message] = /\0C(\w{5})\0M([^\0]*)/.exec(response.toString('utf8', offset)) ?? []
    return `${sqlState} ${message}`
  }
  return null
}

const readString = (bytes: Buffer, offset: number): string => bytes.toString('utf8', offset, bytes.indexOf(0, offset))

/** Splits the byte stream of one connection into its startup message and its statements. */
export class FrontendParser {
  #buffered: Buffer = Buffer.alloc(0)
  #hasStarted = false
  readonly #messages: Buffer[] = []
  #lastParsedText = ''
  #text = '';
  *parseChunk(chunk: Buffer): Generator<WireStatement | 'startup'> {
    this.#buffered = Buffer.concat([this.#buffered, chunk])
    while (this.#buffered.length >= HEADER_BYTES) {
      // The startup message has no type byte.
      const typeBytes = this.#hasStarted ? 1 : 0
      const length = typeBytes + this.#buffered.readInt32BE(typeBytes)
      if (this.#buffered.length < length) return
      const message = this.#buffered.subarray(0, length)
      this.#buffered = this.#buffered.subarray(length)
      const parsed = this.#hasStarted ? this.#parseMessage(message) : 'startup'
      this.#hasStarted = true
      if (parsed) yield parsed
    }
  }

  #parseMessage(message: Buffer): WireStatement | null {
    const type = message.toString('latin1', 0, 1)
    this.#messages.push(message)
    if (type === 'P') this.#lastParsedText = readString(message, message.indexOf(0, HEADER_BYTES) + 1)
    // The client describes only the main statement, not the `begin` and `commit` around it.
    if (type === 'D') this.#text = this.#lastParsedText
    if (type === 'Q') this.#text = readString(message, HEADER_BYTES)
    if (type !== 'S' && type !== 'Q') return null
    const text = this.#text.trim()
    const name = /^\/\* (.+?) \*\//.exec(text)?.[1] ?? text.slice(0, 200).replace(/\s+/g, ' ').slice(0, 40).trimEnd()
    return { name, text, messages: Buffer.concat(this.#messages.splice(0)) }
  }
}
