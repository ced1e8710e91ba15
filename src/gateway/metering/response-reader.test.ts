import { brotliCompressSync, deflateSync, gzipSync, zstdCompressSync } from 'node:zlib'
import * as fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { APIS } from '../apis/index.ts'
import { ResponseReader } from './response-reader.ts'
import { MAX_EVENT_BYTES } from './sse-reader.ts'

// Set FUZZ_RUNS (such as 1000000) to run that many cases with a random seed instead of the short fixed-seed run.
const FUZZ_OPTIONS = process.env.FUZZ_RUNS ? { numRuns: Number(process.env.FUZZ_RUNS) } : { numRuns: 500, seed: 1 }

const buildStartEvent = (usage) => ({ type: 'message_start', message: { model: 'glm-한🙂', usage } })
const buildDeltaEvent = (usage) => ({ type: 'message_delta', delta: {}, usage })
const buildTextEvent = (content) => ({
  type: 'content_block_delta',
  delta: { type: 'text_delta', text: content },
})
const STOP_EVENT = { type: 'message_stop' }
const buildUsage = (input_tokens, cache_read_input_tokens, output_tokens) => ({
  input_tokens,
  cache_read_input_tokens,
  output_tokens,
})
const DEFAULT_FRAMING = { newline: '\n', space: ' ', isNamed: true, isSpread: false, mark: '' }

function encodeEvents(events, { newline, space, isNamed, isSpread, mark } = DEFAULT_FRAMING) {
  const lines = events.flatMap((event) => [
    ...(isNamed ? [`event:${space}${event.type}`] : []),
    ...JSON.stringify(event, null, isSpread ? 1 : 0)
      .split('\n')
      .map((line) => `data:${space}${line}`),
    ...(isSpread ? [': a comment on message_stop', ''] : []),
    '',
  ])
  return Buffer.from(mark + lines.map((line) => line + newline).join(''))
}

function readResponse(chunks, { type = 'text/event-stream', encoding = '', isComplete = true } = {}) {
  const summary = APIS['anthropic-messages'].createResponseSummary()
  const reader = new ResponseReader(summary, type, encoding)
  for (const chunk of chunks) reader.push(chunk)
  reader.finish(isComplete)
  const { counts, model, stream, malformedEvents, hasAllUsage } = summary
  const usage = { input: counts.input_tokens, cacheRead: counts.cache_read_input_tokens, output: counts.output_tokens }
  return { usage, model, stream, malformedEvents, hasAllUsage }
}

const splitAtOffsets = (bytes, offsets) => {
  const ends = [...offsets.map((offset) => offset % (bytes.length + 1)).sort((a, b) => a - b), bytes.length]
  return ends.map((end, index) => bytes.subarray(ends[index - 1] ?? 0, end))
}
const splitIntoBytes = (bytes) => [...bytes].map((byte) => Buffer.of(byte))
const COMPLETE_EVENTS = [
  buildStartEvent(buildUsage(10, 500, 1)),
  buildTextEvent('한🙂'),
  buildDeltaEvent(buildUsage(undefined, undefined, 40)),
  STOP_EVENT,
]

describe('usage', () => {
  test.each([
    [
      [10, 500, 1],
      [10, 500, 40],
      [10, 500, 40],
    ],
    [
      [10, 500, 1],
      [undefined, undefined, 40],
      [10, 500, 40],
    ],
    [
      [10, 500, 1],
      [null, null, 40],
      [10, 500, 40],
    ],
    [
      [0, undefined, 0],
      [14, 500, 40],
      [14, 500, 40],
    ],
    [
      [900, undefined, 0],
      [20, 880, 40],
      [20, 880, 40],
    ],
    [
      [10, 500, 1],
      [0, 0, 40],
      [10, 500, 40],
    ],
    [
      [900, 0, 0],
      [0, 900, 40],
      [0, 900, 40],
    ],
  ])('%j at the start, then %j, is %j', (first, last, [input, cacheRead, output]) => {
    const summary = readResponse([
      encodeEvents([buildStartEvent(buildUsage(...first)), buildDeltaEvent(buildUsage(...last)), STOP_EVENT]),
    ])
    expect(summary).toMatchObject({ usage: { input, cacheRead, output }, hasAllUsage: true })
  })

  test.each([
    ['no final count', [buildStartEvent(buildUsage(10, 0, 1)), STOP_EVENT]],
    ['no input count', [buildStartEvent({}), buildDeltaEvent({ output_tokens: 4 }), STOP_EVENT]],
    [
      'counts that are not non-negative integers',
      [buildStartEvent(buildUsage(10, 0, 1)), buildDeltaEvent(buildUsage(-1, 0.5, '40')), STOP_EVENT],
    ],
  ])('is incomplete with %s', (_, events) => expect(readResponse([encodeEvents(events)]).hasAllUsage).toBe(false))
})

describe('the event reader', () => {
  const count = fc.integer({ min: 1, max: 1e6 })
  const textArbitrary = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.constantFrom(
      'error',
      'message_stop',
      'event: error',
      encodeEvents([buildDeltaEvent(buildUsage(7, 7, 7)), STOP_EVENT]).toString(),
    ),
  )
  const framingArbitrary = fc.record({
    newline: fc.constantFrom('\n', '\r\n', '\r'),
    space: fc.constantFrom('', ' '),
    isNamed: fc.boolean(),
    isSpread: fc.boolean(),
    mark: fc.constantFrom('', '\ufeff'),
  })
  const offsets = fc.array(fc.nat(), { maxLength: 60, size: 'max' })
  const finalEventArbitrary = fc.constantFrom(
    [STOP_EVENT, 'stopped'],
    [{ type: 'error' }, 'failed'],
    [{ type: 'ping' }, 'started'],
  )

  test('parses the usage for any framing and any chunk boundaries', { timeout: 0 }, async () => {
    const streamArbitrary = fc.tuple(count, count, count, fc.array(textArbitrary), finalEventArbitrary)
    await fc.assert(
      fc.property(
        streamArbitrary,
        framingArbitrary,
        offsets,
        ([input, cacheRead, output, texts, [last, stream]], framing, splitOffsets) => {
          const events = [
            buildStartEvent(buildUsage(input, cacheRead, 1)),
            ...texts.map(buildTextEvent),
            buildDeltaEvent({ output_tokens: output }),
            last,
          ]
          expect(
            readResponse(splitAtOffsets(encodeEvents(events, framing), splitOffsets), { isComplete: false }),
          ).toEqual({
            usage: { input, cacheRead, output },
            model: 'glm-한🙂',
            stream,
            malformedEvents: 0,
            hasAllUsage: true,
          })
        },
      ),
      FUZZ_OPTIONS,
    )
  })

  test('parses a corrupted stream identically for any chunk boundaries', { timeout: 0 }, async () => {
    const corruptionArbitrary = fc.array(fc.tuple(fc.nat(), fc.oneof(fc.nat(255), fc.constantFrom(10, 13))), {
      maxLength: 6,
    })
    await fc.assert(
      fc.property(framingArbitrary, corruptionArbitrary, offsets, (framing, corruptions, splitOffsets) => {
        const bytes = encodeEvents(COMPLETE_EVENTS, framing)
        for (const [offset, byte] of corruptions) bytes[offset % bytes.length] = byte
        expect(readResponse(splitAtOffsets(bytes, splitOffsets))).toEqual(readResponse([bytes]))
      }),
      FUZZ_OPTIONS,
    )
  })

  test.each(['\n', '\r\n', '\r'])('reads a stream with %j in one-byte chunks', (newline) => {
    expect(
      readResponse(splitIntoBytes(encodeEvents(COMPLETE_EVENTS, { ...DEFAULT_FRAMING, newline, space: '' }))),
    ).toEqual(readResponse([encodeEvents(COMPLETE_EVENTS)]))
  })

  test('skips an event longer than MAX_EVENT_BYTES and continues', () => {
    const bytes = encodeEvents(COMPLETE_EVENTS.with(1, buildTextEvent('x'.repeat(MAX_EVENT_BYTES * 2))))
    expect(readResponse(splitAtOffsets(bytes, [MAX_EVENT_BYTES + 999, MAX_EVENT_BYTES + 9999]))).toEqual(
      readResponse([encodeEvents(COMPLETE_EVENTS)]),
    )
  })

  test('reports incomplete usage after a malformed event', () => {
    const truncatedEvent = Buffer.from('event: message_delta\ndata: {"usage":\n\n')
    const summary = readResponse([
      encodeEvents(COMPLETE_EVENTS.slice(0, 3)),
      truncatedEvent,
      encodeEvents([STOP_EVENT]),
    ])
    expect(summary).toMatchObject({ malformedEvents: 1, hasAllUsage: false })
  })
})

describe('a compressed response', () => {
  const json = Buffer.from(JSON.stringify({ model: 'm', usage: buildUsage(10, 500, 40) }))

  test.each([
    ['gzip', gzipSync],
    ['deflate', deflateSync],
    ['br', brotliCompressSync],
    ['zstd', zstdCompressSync],
    ['gzip, br', (bytes) => brotliCompressSync(gzipSync(bytes))],
    ['identity', (bytes) => bytes],
  ])('in %s gives the same summary', (encoding, compress) => {
    const type = 'application/json'
    expect(readResponse(splitIntoBytes(compress(encodeEvents(COMPLETE_EVENTS))), { encoding })).toEqual(
      readResponse([encodeEvents(COMPLETE_EVENTS)]),
    )
    expect(readResponse([compress(json)], { type, encoding })).toMatchObject({
      usage: { output: 40 },
      hasAllUsage: true,
    })
  })

  test('that is truncated gives the usage received so far', () => {
    const summary = readResponse([gzipSync(encodeEvents(COMPLETE_EVENTS), { level: 0 }).subarray(0, 220)], {
      encoding: 'gzip',
      isComplete: false,
    })
    expect(summary).toMatchObject({ usage: { input: 10 }, stream: 'started', hasAllUsage: false })
  })

  test('that is a decompression bomb, or in an unknown encoding, stays unread', () => {
    const bomb = gzipSync(Buffer.concat([encodeEvents(COMPLETE_EVENTS), Buffer.alloc(20_000_000)]), { level: 1 })
    expect(readResponse([bomb], { encoding: 'gzip' })).toMatchObject({ stream: 'unread', hasAllUsage: false })
    expect(readResponse([Buffer.from('xyz')], { encoding: 'compress' })).toMatchObject({
      stream: 'unread',
      hasAllUsage: false,
    })
  })
})
