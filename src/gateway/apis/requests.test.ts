import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { createBodyValidator } from '../proxy/body-validator.ts'
import { BufferedBody, BufferQuota } from '../proxy/buffered-body.ts'
import { APIS } from './index.ts'

const FUZZ_OPTIONS = process.env.FUZZ_RUNS ? { numRuns: Number(process.env.FUZZ_RUNS) } : { numRuns: 300, seed: 1 }
const bodyValidator = createBodyValidator({})

function getRequestOptions(apiName, chunks) {
  const api = APIS[apiName]
  let options = null
  bodyValidator.validateRequestBody(chunks, api.bodySchema, ({ values }) => {
    options = api.getRequestOptions(values.fields)
  })
  return options
}

test.each([
  ['anthropic-messages', { max_tokens: 10, speed: 'fast' }, { maxOutputTokens: 10, mode: 'fast' }],
  ['anthropic-messages', { max_tokens: 10, fallbacks: [{ max_tokens: 9000 }] }, { maxOutputTokens: 128_000 }],
  ['anthropic-messages', { max_tokens: -1 }, { maxOutputTokens: 128_000 }],
  ['anthropic-messages', { max_tokens: '10', metadata: { max_tokens: 1 } }, { maxOutputTokens: 128_000 }],
  ['openai-responses', { max_output_tokens: 10, service_tier: 'fast' }, { maxOutputTokens: 10, mode: 'priority' }],
  ['openai-responses', {}, { maxOutputTokens: 128_000, implicitMode: 'priority', isPinnedToAccount: false }],
  ['openai-responses', { previous_response_id: 'resp_1' }, { isPinnedToAccount: true }],
  ['openai-chat', { max_completion_tokens: 10, max_tokens: 20, n: 3 }, { maxOutputTokens: 60 }],
  ['openai-chat', { max_completion_tokens: null, max_tokens: 20, n: '2' }, { maxOutputTokens: 40 }],
  ['openai-chat', { n: -1, service_tier: 'default' }, { maxOutputTokens: 128_000, implicitMode: null }],
])('on %s, the fields %j give %j', (api, fields, expected) =>
  expect(getRequestOptions(api, [Buffer.from(JSON.stringify({ model: 'm', ...fields }))])).toMatchObject(expected),
)

test('a Chat stream gets include_usage and no other change, for any spacing and chunking', { timeout: 0 }, async () => {
  const streamOptions = fc.record(
    { include_obfuscation: fc.boolean(), include_usage: fc.constantFrom(true, false, null) },
    { requiredKeys: [] },
  )
  const bodyArbitrary = fc.record(
    {
      messages: fc.jsonValue({ maxDepth: 2 }),
      stream_options: fc.option(streamOptions),
      model: fc.constant('m'),
      stream: fc.boolean(),
    },
    { requiredKeys: ['model'] },
  )
  await fc.assert(
    fc.property(bodyArbitrary, fc.nat(2), fc.integer({ min: 1, max: 50 }), (value, indent, chunkBytes) => {
      const text = ` ${JSON.stringify(value, null, indent).replace('"stream_options": {}', '"stream_options": { }')}`
      const bytes = Buffer.from(text)
      const body = new BufferedBody(new BufferQuota(1e6, 1e6), 'key')
      for (let offset = 0; offset < bytes.length; offset += chunkBytes)
        body.addChunk(bytes.subarray(offset, offset + chunkBytes))

      const { usageEdit } = getRequestOptions('openai-chat', body.chunks)
      if (usageEdit) body.applyEdit(usageEdit)

      const expected = JSON.parse(text)
      const needsEdit = value.stream === true && value.stream_options?.include_usage !== true
      if (needsEdit) expected.stream_options = { ...value.stream_options, include_usage: true }
      const edited = Buffer.concat(body.chunks)
      expect([JSON.parse(edited.toString()), edited.length, usageEdit !== null]).toEqual([
        expected,
        body.sizeBytes,
        needsEdit,
      ])
    }),
    FUZZ_OPTIONS,
  )
})
