import { isUtf8 } from 'node:buffer'
import * as fc from 'fast-check'
import { visit } from 'jsonc-parser'
import { describe, expect, test } from 'vitest'
import { APIS } from '../apis/index.ts'
import { checkBody } from './admission.ts'
import { createBodyValidator } from './body-validator.ts'
import { JsonScanner, MAX_KEY_BYTES, MAX_KEYS } from './json-scanner.ts'
import { PADDING_BYTES } from './json-tokens.ts'

const BOUND_MODEL = 'glm-5.3'
// Set FUZZ_RUNS (such as 1000000) to run that many cases with a random seed instead of the short fixed-seed run.
const FUZZ_OPTIONS = process.env.FUZZ_RUNS ? { numRuns: Number(process.env.FUZZ_RUNS) } : { numRuns: 2000, seed: 1 }

const scheduledCallbacks = []
const bodyValidator = createBodyValidator({ setImmediate: (run) => scheduledCallbacks.push(run) })

const MESSAGES_API = APIS['anthropic-messages']
const LEASE = { binding: { effectiveModel: BOUND_MODEL } }
const checkValues = (values, api = MESSAGES_API) => checkBody(LEASE, values, api.getRequestOptions(values.fields))

function validateBody(body, api = MESSAGES_API) {
  let result = null
  let sliceCount = 0
  bodyValidator.validateRequestBody([Buffer.from(body)], api.bodySchema, (validation) => {
    result = validation.refusal ?? checkValues(validation.values, api) ?? 'ok'
  })
  for (; scheduledCallbacks.length > 0; sliceCount++) scheduledCallbacks.shift()()
  return { result, sliceCount }
}

/** Computes the expected result with `JSON.parse` and the jsonc-parser visitor. */
function validateWithReferenceParser(bytes) {
  const text = bytes.toString()
  let body = null
  try {
    body = JSON.parse(text)
  } catch {}
  if (!isUtf8(bytes) || typeof body !== 'object' || body === null || Array.isArray(body)) return 'body-not-json-object'
  const keySets = []
  let hasDuplicateKey = false
  visit(text, {
    onObjectBegin: () => void keySets.push(new Set()),
    onObjectEnd: () => void keySets.pop(),
    onObjectProperty(key) {
      hasDuplicateKey ||= keySets.at(-1).has(key)
      keySets.at(-1).add(key)
    },
  })
  if (hasDuplicateKey) return 'duplicate-json-key'
  if (typeof body.model !== 'string' || body.model.trim() === '') return 'missing-model-key'
  const tools = [body.tools].flat().map((tool) => tool?.model)
  const fallbacks = [body.fallbacks]
    .flat()
    .map((entry) => (typeof entry === 'string' || Array.isArray(entry) ? entry : entry?.model))
  const isBound = (model) => model == null || (typeof model === 'string' && model.trim().toLowerCase() === BOUND_MODEL)
  return [body.model, ...tools, ...fallbacks].every(isBound) ? 'ok' : 'model-not-bound'
}

const escapeAllCharacters = (text) =>
  text.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
const createJsonStringArbitrary = (texts) =>
  fc
    .tuple(texts, fc.nat(5))
    .map(([text, encodingIndex]) => (encodingIndex === 0 ? `"${escapeAllCharacters(text)}"` : JSON.stringify(text)))
const anyText = fc.oneof(
  fc.string({ unit: 'binary' }),
  fc.string({ unit: fc.constantFrom(...'a"\\\n/é🚀\x7f !#]'), maxLength: 120, size: 'max' }),
)
const key = createJsonStringArbitrary(
  fc.oneof(
    fc.constantFrom('model', 'model', 'tools', 'fallbacks', 'modem', '', '__proto__', '🚀', '\ud83d', '\ufffd'),
    fc.nat(200).map(String),
    fc.nat(2).map((end) => 'k'.repeat(1100) + end),
    anyText,
  ),
)
const whitespace = fc.constantFrom('', '', '', '', ' ', '\r\n\t')
const scalar = fc.oneof(
  createJsonStringArbitrary(fc.constantFrom(BOUND_MODEL, BOUND_MODEL, ' GLM-5.3\n', 'glm-5.2', ' ')),
  createJsonStringArbitrary(anyText),
  fc.constantFrom('null', 'true', 'false', '0', '-0', '1E+2', '-12345678901234567890.01234567e-123456'),
)
const { members } = fc.letrec((tie) => ({
  value: fc
    .tuple(whitespace, fc.oneof({ maxDepth: 4 }, scalar, tie('object'), tie('list')), whitespace)
    .map((tokens) => tokens.join('')),
  list: fc.array(tie('value'), { maxLength: 3 }).map((items) => `[${items}]`),
  object: tie('members').map((all) => `{${all}}`),
  members: fc.oneof(
    {
      weight: 9,
      arbitrary: fc.array(
        fc
          .tuple(whitespace, key, whitespace, tie('value'))
          .map(([before, name, after, value]) => `${before}${name}${after}:${value}`),
        { maxLength: 3 },
      ),
    },
    fc
      .tuple(fc.nat(24), fc.nat(60))
      .map(([count, last]) => [...Array(count).keys(), last].map((name) => `"${name}":0`)),
  ),
}))
const entry = fc.oneof(
  scalar,
  fc.tuple(key, scalar).map(([name, value]) => `{${name}:${value}}`),
)
const modelListField = fc.tuple(fc.constantFrom('tools', 'fallbacks'), fc.array(entry, { maxLength: 3 }))
const document = fc
  .tuple(members, fc.nat(4), fc.option(modelListField, { freq: 2 }), whitespace)
  .map(([all, hasModel, list, space]) => {
    const extra = [hasModel && `"model":"${BOUND_MODEL}"`, list && `"${list[0]}":[${list[1]}]`].filter(Boolean)
    return Buffer.from(`${space}{${[...all, ...extra]}}${space}`)
  })
const byte = fc.oneof(fc.nat(255), fc.constantFrom(...Buffer.from('{}[]",:\\u0.eE+-\0 ')))
const corruptedDocument = fc
  .tuple(document, fc.nat(), fc.nat(2), fc.array(byte, { maxLength: 2 }))
  .map(([bytes, position, deletedCount, added]) => {
    const offset = position % bytes.length
    return Buffer.concat([bytes.subarray(0, offset), Buffer.from(added), bytes.subarray(offset + deletedCount)])
  })

describe('the scanner', () => {
  test('agrees with JSON.parse and a visitor, wherever it is paused', { timeout: 0 }, async () => {
    const seen = new Set()
    const scanner = new JsonScanner()
    await fc.assert(
      fc.property(fc.oneof(document, corruptedDocument), fc.integer({ min: 1, max: 40 }), (bytes, budget) => {
        const expected = validateWithReferenceParser(bytes)
        seen.add(expected)
        expect(validateBody(bytes).result).toBe(expected)
        if (!isUtf8(bytes)) return
        scanner.start(Buffer.concat([bytes, Buffer.alloc(PADDING_BYTES)]), bytes.length, MESSAGES_API.bodySchema)
        let result = 'paused'
        while (result === 'paused') result = scanner.run(budget)
        expect((result === 'ok' && checkValues(scanner.values)) || result).toBe(expected)
      }),
      FUZZ_OPTIONS,
    )
    expect(seen.size).toBe(5)
  })

  test('finds a syntax error at any offset of a long string, after any escape', () => {
    for (const before of ['a', '\\n', '\\\\', '\\"', '\\u00e9', 'é'])
      for (const fault of ['', '"', '\n', '\\x', '\\u12', '\\'])
        for (let count = 0; count < 100; count++) {
          const text = `${'a'.repeat(count % 2)}${before.repeat(count >> 1)}${fault}${'z'.repeat(50)}`
          expect(validateBody(`{"model":"${BOUND_MODEL}","a":"${'a'.repeat(20)}${text}"}`).result).toBe(
            fault ? 'body-not-json-object' : 'ok',
          )
        }
  })

  test('validates queued large bodies independently', () => {
    const refusals = []
    for (const model of [BOUND_MODEL, 'other', BOUND_MODEL]) {
      const chunks = ['{"a":"', ...Array(200).fill('x'.repeat(10_000)), `","model":"${model}"}`].map((text) =>
        Buffer.from(text),
      )
      bodyValidator.validateRequestBody(chunks, MESSAGES_API.bodySchema, ({ values }) =>
        refusals.push(checkValues(values)),
      )
    }
    while (scheduledCallbacks.length > 0) scheduledCallbacks.shift()()
    expect(refusals).toEqual([null, 'model-not-bound', null])
  })

  const TOOL_ADDITION = '{"type":"tool_addition","tool":{"type":"tool_definition","definition":{"model":"other"}}}'
  const buildBody = (extraFields) => `{"model":"${BOUND_MODEL}",${extraFields}}`

  test.each([
    ['"tools":[{"name":"advisor","model":"claude-opus-4-8"}]', 'model-not-bound'],
    ['"tools":[{"model":"GLM-5.3"},{"model":null}]', 'ok'],
    ['"tools":[{"input_schema":{"properties":{"model":{"type":"string"}}}}]', 'ok'],
    ['"fallbacks":[{"model":"glm-5.3"},{"model":"glm-5.2"}]', 'model-not-bound'],
    ['"fallbacks":"default"', 'model-not-bound'],
    ['"fallbacks":[]', 'ok'],
    [`"messages":[{"content":[${TOOL_ADDITION}]}]`, 'model-not-bound'],
    [`"messages":[{"content":[{"type":"compaction","tool_changes":[${TOOL_ADDITION}]}]}]`, 'model-not-bound'],
    [`"messages":[{"content":[{"type":"tool_use","input":${TOOL_ADDITION}}]}]`, 'ok'],
    [`"messages":[{"content":[{"type":"tool_result","content":[${TOOL_ADDITION}]}]}]`, 'ok'],
    ['"billing_policy":{}', 'unsupported-request-field'],
    ['"billing_policy":null', 'ok'],
    ['"n":NaN', 'body-not-json-object'],
    ['"n":-Infinity', 'body-not-json-object'],
    ['"a":1,"a":2,', 'body-not-json-object'],
  ])('%s is %s', (extraFields, result) => expect(validateBody(buildBody(extraFields)).result).toBe(result))

  test.each([
    ['openai-responses', '"tools":[{"type":"image_generation","model":"other"}]', 'model-not-bound'],
    ['openai-responses', '"tools":[{"svg":{"model":"other"}}]', 'model-not-bound'],
    ['openai-responses', '"moderation":{"model":"other"}', 'model-not-bound'],
    ['openai-responses', '"input":[{"type":"additional_tools","tools":[{"model":"other"}]}]', 'model-not-bound'],
    ['openai-responses', '"input":[{"tools":{"add":[{"definition":{"model":"other"}}]}}]', 'model-not-bound'],
    ['openai-responses', '"input":[{"tools":{"replace":[{"definition":{"model":"other"}}]}}]', 'model-not-bound'],
    ['openai-responses', '"tools":[{"parameters":{"model":"other"}}],"metadata":{"model":"other"}', 'ok'],
    ['openai-responses', '"background":true', 'unsupported-request-field'],
    ['openai-responses', '"conversation":"conv_1"', 'unsupported-request-field'],
    ['openai-responses', '"background":false,"conversation":null', 'ok'],
    ['openai-chat', '"moderation":{"model":"other"}', 'model-not-bound'],
    ['openai-chat', '"models":["other"]', 'model-not-bound'],
    ['openai-chat', '"tools":[{"function":{"parameters":{"model":"other"}}}]', 'ok'],
  ])('on %s, %s is %s', (api, extraFields, result) =>
    expect(validateBody(buildBody(extraFields), APIS[api]).result).toBe(result),
  )

  test('refuses a byte order mark, and a zero byte after the object', () => {
    expect(validateBody(`\ufeff${buildBody('"a":1')}`).result).toBe('body-not-json-object')
    expect(validateBody(`${buildBody('"a":1')}\0`).result).toBe('body-not-json-object')
  })

  test.each([
    ['json-too-deep', 512, (depth) => `"a":${'['.repeat(depth - 1)}${']'.repeat(depth - 1)}`],
    ['too-many-json-keys', MAX_KEYS, (keys) => `"a":[${'{"k":0},'.repeat(keys - 2)}0]`],
    ['json-key-too-long', MAX_KEY_BYTES, (length) => `"${'k'.repeat(length)}":0`],
  ])('passes a body at the limit, and one past it is %s', (code, limit, buildFields) => {
    expect(validateBody(buildBody(buildFields(limit))).result).toBe('ok')
    expect(validateBody(buildBody(buildFields(limit + 1))).result).toBe(code)
  })

  test.each([
    ['one long string', `"a":"${'\\n'.repeat(4_000_000)}"`],
    ['keys that must be decoded', Array.from({ length: 40_000 }, (_, index) => `"\\n${index}":0`).join()],
  ])('yields to the event loop while it scans %s', (_, extraFields) => {
    const { result, sliceCount } = validateBody(buildBody(`${extraFields},"model":0`))
    expect(result).toBe('duplicate-json-key')
    expect(sliceCount).toBeGreaterThan(4)
  })
})
