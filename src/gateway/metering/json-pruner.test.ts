import { execFileSync } from 'node:child_process'
import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { JsonPruner } from './json-pruner.ts'

const FUZZ_OPTIONS = process.env.FUZZ_RUNS ? { numRuns: Number(process.env.FUZZ_RUNS) } : { numRuns: 100, seed: 1 }

function pruneText(text, chunkLength) {
  const pruner = new JsonPruner()
  for (let offset = 0; offset < text.length; offset += chunkLength)
    pruner.push(text.slice(offset, offset + chunkLength))
  return pruner.output
}

test('empties long strings and changes nothing else, for any chunk length', { timeout: 0 }, async () => {
  const shortText = fc.string({ unit: fc.constantFrom(...'a"\\[]{}\n') })
  const text = fc.oneof(
    shortText,
    shortText.map((unit) => `${unit}x`.repeat(1100)),
  )
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      text,
      fc.integer(),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(shortText, tie('value'), { maxKeys: 3 }),
    ),
  }))
  await fc.assert(
    fc.property(value, fc.integer({ min: 1, max: 300 }), (document, chunkLength) => {
      const expected = JSON.stringify(document, (_, member) =>
        typeof member === 'string' && member.length > 1024 ? '' : member,
      )
      expect(pruneText(JSON.stringify(document), chunkLength)).toBe(expected)
    }),
    FUZZ_OPTIONS,
  )
})

test('empties a long array, and gives up on a long object or an unterminated value', () => {
  const items = Array(100_000).fill({ text: [']'] })
  expect(pruneText(JSON.stringify({ items, usage: [1] }), 999)).toBe('{"items":[],"usage":[1]}')
  expect(pruneText(JSON.stringify({ ...Array(200_000).fill(0) }), 999)).toBeNull()
  expect([pruneText('{"a":"b', 3), pruneText('{"a":[', 3)]).toEqual([null, null])
})

test.each([
  ['one string', `'{"text":"'`, `'line\\\\n'.repeat(10_000)`, `'"}'`],
  ['many items', `''`, `\`{"id":"item_0123456789abcdef","text":"\${'x'.repeat(2000)}"},\`.repeat(30)`, `'{}'`],
])('meters a 20 MB terminal event of %s in bounded memory', { timeout: 60_000 }, (_, prefix, chunk, suffix) => {
  const script = `
    import { APIS } from '../apis/index.ts'
    import { ResponseReader } from './response-reader.ts'
    const summary = APIS['openai-responses'].createResponseSummary()
    const reader = new ResponseReader(summary, 'text/event-stream', '')
    const getUsedBytes = () => (gc(), gc(), process.memoryUsage().heapUsed + process.memoryUsage().external)
    const chunk = Buffer.from(${chunk})
    const initialBytes = getUsedBytes()
    reader.push(Buffer.from('event: response.completed\\ndata: {"response":{"output":[' + ${prefix}))
    for (let sentBytes = 0; sentBytes < 20e6; sentBytes += chunk.length) reader.push(chunk)
    const retainedBytes = getUsedBytes() - initialBytes
    reader.push(Buffer.from(${suffix} + '],"usage":{"input_tokens":5,"output_tokens":7}}}\\n\\n'))
    console.log(JSON.stringify({ retainedBytes, stream: summary.stream, ...summary.counts }))`
  const args = ['--expose-gc', '--input-type=module', '--eval', script]
  const result = JSON.parse(execFileSync(process.execPath, args, { cwd: import.meta.dirname, encoding: 'utf8' }))
  expect(result).toMatchObject({ stream: 'stopped', input_tokens: 5, output_tokens: 7 })
  expect(result.retainedBytes).toBeLessThan(5e6)
})
