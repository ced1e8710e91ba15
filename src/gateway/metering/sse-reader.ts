import { JsonPruner } from './json-pruner.ts'
import type { ResponseSummary } from './response-summary.ts'

/** A longer event is pruned as it arrives, instead of being buffered. */
export const MAX_EVENT_BYTES = 1024 * 1024

const NON_ASCII_PATTERN = /[\x80-\xff]/

/** Parses usage from server-sent events. Input is Latin-1, one character per byte, so a chunk may end at any byte. */
export class SseReader {
  readonly #summary: ResponseSummary
  /** The unterminated event or, once `#pruner` is set, its first line. */
  #partialEvent = ''
  #pruner: JsonPruner | null = null
  #endedInCr = false
  #endedInLf = false

  constructor(summary: ResponseSummary) {
    this.#summary = summary
  }

  push(received: string): void {
    let text = this.#endedInCr || received.includes('\r') ? this.#normalizeNewlines(received) : received
    if (text === '') return
    const startsWithDelimiter = this.#endedInLf && text.startsWith('\n')
    this.#endedInLf = text.endsWith('\n')
    if (this.#pruner) {
      const eventEnd = startsWithDelimiter ? 0 : text.indexOf('\n\n')
      this.#pruner.push(eventEnd < 0 ? text : text.slice(0, eventEnd))
      if (eventEnd < 0) return
      this.#endPartialEvent()
      text = text.slice(eventEnd)
    }
    const lastDelimiterIndex = text.endsWith('\n\n') ? text.length - 2 : text.lastIndexOf('\n\n')
    const completeEnd = lastDelimiterIndex >= 0 ? lastDelimiterIndex + 2 : startsWithDelimiter ? 1 : 0
    if (completeEnd > 0) {
      this.#readEvents(this.#partialEvent + text.slice(0, completeEnd))
      this.#partialEvent = ''
    }
    if (completeEnd === text.length) return
    this.#partialEvent += text.slice(completeEnd)
    if (this.#partialEvent.length <= MAX_EVENT_BYTES) return
    this.#pruner = new JsonPruner()
    this.#pruner.push(this.#partialEvent)
    this.#partialEvent = this.#partialEvent.slice(0, 64)
  }

  /** Parses the remaining text, because some servers omit the blank line after the last event. */
  end(): void {
    this.#endPartialEvent()
    this.#summary.onStreamEnd()
  }

  #endPartialEvent(): void {
    const event = this.#pruner ? this.#pruner.output : this.#partialEvent
    if (event) this.#readEvents(`${event}\n\n`)
    // Skipping an unreadable search result loses no usage; skipping an unreadable `message_start` does.
    else if (this.#partialEvent.search(this.#summary.usageEventPattern) >= 0) this.#summary.malformedEvents += 1
    this.#partialEvent = ''
    this.#pruner = null
  }

  #normalizeNewlines(received: string): string {
    if (received === '') return ''
    const text = this.#endedInCr && received.startsWith('\n') ? received.slice(1) : received
    this.#endedInCr = text.endsWith('\r')
    return text.replace(/\r\n?/g, '\n')
  }

  #readEvents(events: string): void {
    const summary = this.#summary
    if (summary.hasEnded) return
    const pattern = summary.usageEventPattern
    pattern.lastIndex = 0
    while (!summary.hasEnded && pattern.test(events)) {
      const matchEnd = pattern.lastIndex
      const end = events.indexOf('\n\n', matchEnd)
      this.#readEvent(events.slice(events.lastIndexOf('\n\n', matchEnd - 1) + 1, end))
      pattern.lastIndex = end
    }
    if (!summary.hasFinalOutputCount) summary.countOutputText(events)
  }

  #readEvent(bytes: string): void {
    const isAscii = !NON_ASCII_PATTERN.test(bytes)
    const event = isAscii ? bytes : Buffer.from(bytes, 'latin1').toString()
    let name = ''
    let data = ''
    for (const line of event.split('\n')) {
      if (line.startsWith('data:')) data += `${line.slice(5)}\n`
      else if (line.startsWith('event:')) name = line.slice(6).trim()
    }
    if (name === '' && data === '') return
    const summary = this.#summary
    try {
      const parsed = data.length < 16 && data.trim() === '[DONE]' ? { type: '[DONE]' } : JSON.parse(data)
      const type = parsed.type ?? name
      if (name === 'error' || type === 'error' || (type === '' && parsed.error)) summary.fail(parsed.error ?? parsed)
      else summary.parseEvent(type, parsed)
    } catch {
      if (name === 'error') summary.fail(null)
      else if (name === 'message_stop') summary.parseEvent(name, {})
      else summary.malformedEvents += 1
    }
  }
}
