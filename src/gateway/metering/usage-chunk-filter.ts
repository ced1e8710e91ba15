/** The usage chunk is a few hundred bytes long, so a longer unterminated event is passed on. */
const MAX_WITHHELD_BYTES = 16 * 1024

const EVENT_END_PATTERN = /\r\n\r\n|\n\n|\r\r/g
const USAGE_PATTERN = /"usage": ?\{/g
const NO_CHOICES_PATTERN = /"choices": ?\[ ?\]/

/** Removes the usage-only chunk from a Chat Completions stream whose client did not ask for it. */
export class UsageChunkFilter {
  /** The unterminated event, in Latin-1. */
  #withheld = ''
  /** True if the start of the unterminated event has been passed on. */
  #isInLongEvent = false

  /** Returns the bytes to send. An event is withheld until it is complete, unless `isLast` is true. */
  filterBytes(bytes: Buffer, isLast: boolean): Buffer {
    const text = this.#withheld + bytes.toString('latin1')
    const completeEnd = isLast ? text.length : findEventStart(text, text.length)
    const isTooLong = text.length - completeEnd > MAX_WITHHELD_BYTES
    // The last bytes may be the start of a delimiter.
    const outputEnd = isTooLong ? text.length - 3 : completeEnd
    const output = this.#removeUsageChunks(text.slice(0, completeEnd)) + text.slice(completeEnd, outputEnd)
    const isUnchanged = this.#withheld === '' && output.length === bytes.length
    this.#isInLongEvent = isTooLong || (this.#isInLongEvent && completeEnd === 0)
    this.#withheld = text.slice(outputEnd)
    return isUnchanged ? bytes : Buffer.from(output, 'latin1')
  }

  #removeUsageChunks(events: string): string {
    let output = ''
    let copiedEnd = 0
    USAGE_PATTERN.lastIndex = 0
    while (USAGE_PATTERN.test(events)) {
      const start = findEventStart(events, USAGE_PATTERN.lastIndex)
      EVENT_END_PATTERN.lastIndex = USAGE_PATTERN.lastIndex
      const end = EVENT_END_PATTERN.test(events) ? EVENT_END_PATTERN.lastIndex : events.length
      USAGE_PATTERN.lastIndex = end
      if ((start === 0 && this.#isInLongEvent) || !NO_CHOICES_PATTERN.test(events.slice(start, end))) continue
      output += events.slice(copiedEnd, start)
      copiedEnd = end
    }
    return output + events.slice(copiedEnd)
  }
}

/** Returns the offset after the last blank line that ends at or before `offset`, or 0. */
function findEventStart(text: string, offset: number): number {
  for (let end = offset; end >= 2; end--) {
    const last = text.charCodeAt(end - 1)
    if (last !== 0x0a && last !== 0x0d) continue
    if (text.charCodeAt(end - 2) === last || text.endsWith('\r\n\r\n', end)) return end
  }
  return 0
}
