import * as fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import {
  buildChatCompletion,
  buildChatEvents,
  buildResponsesBody,
  buildResponsesEvents,
} from '../../../world/providers/openai-responses.ts'
import { ResponseReader } from '../metering/response-reader.ts'
import { UsageChunkFilter } from '../metering/usage-chunk-filter.ts'
import { APIS } from './index.ts'
import { classifyUpstreamError } from './upstream-errors.ts'

// Set FUZZ_RUNS (such as 1000000) to run that many cases with a random seed instead of the short fixed-seed run.
const FUZZ_OPTIONS = process.env.FUZZ_RUNS ? { numRuns: Number(process.env.FUZZ_RUNS) } : { numRuns: 300, seed: 1 }

const splitAtOffsets = (bytes, offsets) => {
  const ends = [...offsets.map((offset) => offset % (bytes.length + 1)).sort((a, b) => a - b), bytes.length]
  return ends.map((end, index) => bytes.subarray(ends[index - 1] ?? 0, end))
}

function readResponse(api, chunks, contentType = 'text/event-stream') {
  const summary = APIS[api].createResponseSummary()
  const reader = new ResponseReader(summary, contentType, '')
  for (const chunk of chunks) reader.push(Buffer.from(chunk))
  reader.finish(true)
  const { stream, hasAllUsage, error, model } = summary
  return { stream, hasAllUsage, error, items: summary.getUsageItems(model) }
}

const count = fc.nat(1e6)
const usageArbitrary = fc.record({
  input_tokens: fc.integer({ min: 1, max: 1e6 }),
  output_tokens: count,
  cache_read_input_tokens: count,
  cache_creation_input_tokens: count,
})
/** The mock repeats the model id as generated text, so these also test text that resembles an event. */
const modelArbitrary = fc.oneof(
  fc.string({ unit: 'binary', minLength: 1 }),
  fc.constantFrom('[DONE]', '"usage":{', '"choices":[]', 'error', 'response.completed', '\n\ndata: [DONE]\n\n'),
)
const newlineArbitrary = fc.constantFrom('\n', '\r\n', '\r')
const offsetsArbitrary = fc.array(fc.nat(), { maxLength: 40, size: 'max' })
const encodeEvents = (events, newline) => Buffer.from(events.join('').replaceAll('\n', newline))

describe.each([
  ['openai-responses', buildResponsesBody, buildResponsesEvents],
  ['openai-chat', buildChatCompletion, (model, usage) => buildChatEvents(model, true, usage)],
])('%s', (api, buildBody, buildEvents) => {
  test('parses usage, streamed or not, for any framing and chunk boundaries', { timeout: 0 }, async () => {
    await fc.assert(
      fc.property(
        modelArbitrary,
        usageArbitrary,
        newlineArbitrary,
        offsetsArbitrary,
        (model, usage, newline, offsets) => {
          const items = [{ model, ...usage, cache_creation_1h_input_tokens: 0, web_search_requests: 0 }]
          const expected = { hasAllUsage: true, error: null, items }
          const events = encodeEvents(buildEvents(model, usage), newline)
          expect(readResponse(api, splitAtOffsets(events, offsets))).toEqual({ ...expected, stream: 'stopped' })
          const body = Buffer.from(JSON.stringify(buildBody(model, usage)))
          expect(readResponse(api, splitAtOffsets(body, offsets), '')).toEqual({ ...expected, stream: 'none' })
        },
      ),
      FUZZ_OPTIONS,
    )
  })

  test('parses a corrupted stream identically for any chunk boundaries', { timeout: 0 }, async () => {
    const corruptions = fc.array(fc.tuple(fc.nat(), fc.oneof(fc.nat(255), fc.constantFrom(10, 13))), { maxLength: 6 })
    await fc.assert(
      fc.property(newlineArbitrary, corruptions, offsetsArbitrary, (newline, changes, offsets) => {
        const bytes = encodeEvents(buildEvents('m'), newline)
        for (const [offset, byte] of changes) bytes[offset % bytes.length] = byte
        expect(readResponse(api, splitAtOffsets(bytes, offsets))).toEqual(readResponse(api, [bytes]))
      }),
      FUZZ_OPTIONS,
    )
  })
})

test.each(Object.keys(APIS))('%s tolerates any JSON value in any field', { timeout: 0 }, async (api) => {
  const fieldNames = fc.constantFrom(
    ...['usage', 'message', 'response', 'delta', 'model', 'iterations', 'type', 'output', 'tool_usage', 'image_gen'],
    ...['input_tokens', 'output_tokens', 'prompt_tokens', 'completion_tokens', 'input_tokens_details', 'cached_tokens'],
    ...['error', 'code', 'details', 'content', 'service_tier', 'toString'],
  )
  const scalar = fc.constantFrom(null, true, -1, 0, 7, 0.5, 1e300, '', 'fallback', 'fallback_message', 'compaction')
  const { object } = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 4 }, scalar, tie('object'), fc.array(tie('value'), { maxLength: 2 })),
    object: fc.dictionary(fieldNames, tie('value'), { maxKeys: 5 }),
  }))
  const type = fc.constantFrom('message_start', 'message_delta', 'response.completed', 'response.failed', undefined)
  await fc.assert(
    fc.property(object, type, fc.boolean(), (body, eventType, isStreamed) => {
      const text = isStreamed ? `data: ${JSON.stringify({ ...body, type: eventType })}\n\n` : JSON.stringify(body)
      const { items, error } = readResponse(api, [text])
      classifyUpstreamError(200, error)
      for (const { model, mode, inference_geo, ...counts } of items)
        expect(Object.values(counts).every((value) => Number.isSafeInteger(value) && value >= 0)).toBe(true)
    }),
    FUZZ_OPTIONS,
  )
})

describe('a Responses result', () => {
  const readItems = (overrides) => readResponse('openai-responses', buildResponsesEvents('m', undefined, overrides))

  test.each([
    [{ service_tier: 'fast' }, [{ mode: 'priority' }]],
    [{ service_tier: 'flex', status: 'incomplete' }, [{ mode: 'flex', output_tokens: 340 }]],
    [{ tool_usage: { web_search: { num_requests: 2 } } }, [{ web_search_requests: 2 }]],
    [
      { output: ['search', 'open_page'].map((type) => ({ type: 'web_search_call', action: { type } })) },
      [{ web_search_requests: 1 }],
    ],
    [{ tool_usage: { image_gen: { output_tokens: 9 } } }, [{}, { model: 'image_generation', output_tokens: 9 }]],
  ])('with %j has the items %j', (overrides, items) =>
    expect(readItems(overrides)).toMatchObject({ stream: 'stopped', hasAllUsage: true, items }),
  )

  test('that failed keeps its usage and its error', () => {
    const error = { code: 'server_error' }
    expect(readItems({ status: 'failed', error })).toMatchObject({ stream: 'failed', hasAllUsage: true, error })
  })
})

test('a Chat stream fails at a chunk with an error, and may end without [DONE]', () => {
  const events = buildChatEvents('m', true)
  const failedEvents = [events[0], 'data: {"error":{"code":"1302"}}\n\n']
  expect(readResponse('openai-chat', failedEvents)).toMatchObject({ stream: 'failed', error: { code: '1302' } })
  expect(readResponse('openai-chat', events.slice(0, -1))).toMatchObject({ stream: 'stopped', hasAllUsage: true })
  expect(readResponse('openai-chat', events.slice(0, -2))).toMatchObject({ stream: 'empty', hasAllUsage: false })
})

test('the filter removes only the usage chunk, for any framing and chunk boundaries', { timeout: 0 }, async () => {
  const text = fc.oneof({ weight: 20, arbitrary: modelArbitrary }, fc.constant('x'.repeat(20_000)))
  await fc.assert(
    fc.property(text, newlineArbitrary, offsetsArbitrary, fc.boolean(), (content, newline, offsets, hasDone) => {
      const contentChunk = { choices: [{ delta: { content } }], usage: { completion_tokens: 1 } }
      const events = [
        `data: ${JSON.stringify(contentChunk)}\n\n`,
        'data: {"choices":[]}\n\n',
        ...buildChatEvents('m', true),
      ]
      if (!hasDone) events.pop()
      const filter = new UsageChunkFilter()
      const chunks = splitAtOffsets(encodeEvents(events, newline), offsets)
      const output = chunks.map((chunk, index) => filter.filterBytes(chunk, index === chunks.length - 1))
      expect(Buffer.concat(output).toString()).toBe(
        encodeEvents(events.toSpliced(hasDone ? -2 : -1, 1), newline).toString(),
      )
    }),
    FUZZ_OPTIONS,
  )
})

test.each([
  [402, null, 'credit_exhausted'],
  [400, { message: 'Your credit balance is too low to access the Anthropic API.' }, 'credit_exhausted'],
  [400, { message: 'You have reached your specified workspace API usage limits.' }, 'credit_exhausted'],
  [400, { message: 'messages.0: unexpected "Your credit balance is too low"' }, null],
  [403, { details: { error_code: 'organization_on_hold' } }, 'credit_exhausted'],
  [429, { details: { error_code: 'enforced_spend_limit_reached' } }, 'credit_exhausted'],
  [429, { type: 'insufficient_quota' }, 'credit_exhausted'],
  [429, { code: 1113 }, 'credit_exhausted'],
  [429, { code: '1302' }, 'rate_limited'],
  [429, null, 'rate_limited'],
  [429, { code: '1305' }, 'unavailable'],
  [529, null, 'unavailable'],
  [504, null, null],
  [404, null, null],
  [200, { type: 'overloaded_error' }, 'unavailable'],
  [200, { code: 'rate_limit_exceeded' }, 'rate_limited'],
  [200, { code: 'context_length_exceeded' }, null],
])('status %i with the error %j has the cause %s', (status, error, cause) =>
  expect(classifyUpstreamError(status, error)).toBe(cause),
)
