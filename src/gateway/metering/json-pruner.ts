/** No usage field, model id or error code is longer. */
const MAX_STRING_LENGTH = 1024
const MAX_ARRAY_LENGTH = 256 * 1024
const MAX_OUTPUT_LENGTH = 1024 * 1024

const STRING_TOKEN_PATTERN = /["\\]/g
const STRUCTURE_TOKEN_PATTERN = /["[\]]/g

/**
 * Copies JSON text in bounded memory, replacing each long string with `""` and each array that is still long after that
 * with `[]`. It validates nothing, and copies text around the JSON too, such as the field names of an event.
 */
export class JsonPruner {
  #output: string | null = ''
  /** The pruned text of the outermost open array. Null once it exceeds `MAX_ARRAY_LENGTH`. */
  #array: string | null = ''
  #arrayDepth = 0
  /** The content of the open string. Null once it exceeds `MAX_STRING_LENGTH`. */
  #string: string | null = ''
  #state: 'structure' | 'string' | 'escape' = 'structure'

  /** The pruned text, or null if it exceeds `MAX_OUTPUT_LENGTH` or ends inside a string or an array. */
  get output(): string | null {
    return this.#state === 'structure' && this.#arrayDepth === 0 ? this.#output : null
  }

  push(text: string): void {
    for (let offset = 0; offset < text.length && this.#output !== null; )
      offset = this.#state === 'structure' ? this.#readStructure(text, offset) : this.#readString(text, offset)
  }

  /** Returns the offset after the next quote or bracket. */
  #readStructure(text: string, start: number): number {
    STRUCTURE_TOKEN_PATTERN.lastIndex = start
    const end = STRUCTURE_TOKEN_PATTERN.test(text) ? STRUCTURE_TOKEN_PATTERN.lastIndex - 1 : text.length
    const token = text[end]
    this.#appendText(text.slice(start, end))
    if (token === '"') {
      this.#state = 'string'
      this.#string = this.#array === null ? null : ''
    } else if (token === '[') {
      this.#arrayDepth += 1
      this.#appendText(token)
    } else if (token === ']') this.#closeArray()
    return end + 1
  }

  /** Returns the offset after the closing quote, or the end of `text`. */
  #readString(text: string, start: number): number {
    let end = -1
    let offset = this.#state === 'escape' ? start + 1 : start
    while (end < 0 && offset <= text.length) {
      STRING_TOKEN_PATTERN.lastIndex = offset
      if (!STRING_TOKEN_PATTERN.test(text)) break
      offset = STRING_TOKEN_PATTERN.lastIndex + 1
      if (text[offset - 2] === '"') end = offset - 2
    }
    const content = text.slice(start, end < 0 ? text.length : end)
    this.#string = appendBounded(this.#string, content, MAX_STRING_LENGTH)
    if (end < 0) {
      this.#state = offset > text.length ? 'escape' : 'string'
      return text.length
    }
    this.#appendText(`"${this.#string ?? ''}"`)
    this.#state = 'structure'
    return end + 1
  }

  #closeArray(): void {
    this.#appendText(']')
    if (this.#arrayDepth === 0 || --this.#arrayDepth > 0) return
    this.#appendText(this.#array ?? '[]')
    this.#array = ''
  }

  #appendText(text: string): void {
    if (this.#arrayDepth > 0) this.#array = appendBounded(this.#array, text, MAX_ARRAY_LENGTH)
    else this.#output = appendBounded(this.#output, text, MAX_OUTPUT_LENGTH)
  }
}

/** Appends a copy of `text`, because a slice would keep the complete chunk that it came from in memory. */
const appendBounded = (buffer: string | null, text: string, maxLength: number): string | null =>
  buffer === null || buffer.length + text.length > maxLength
    ? null
    : buffer + Buffer.from(text, 'latin1').toString('latin1')
