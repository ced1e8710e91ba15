import { createRequire } from 'node:module'
import { expect, test } from 'vitest'
import { decodeText, parseJsonObject } from './document.ts'
import { appendListItem } from './edit.ts'

// Must be the first test in this file, which runs in its own process: it inspects the module cache.
test('JSON is read without loading the yaml library, which would slow down every spawn', () => {
  const { cache, resolve } = createRequire(import.meta.url)

  expect(parseJsonObject('f', '\ufeff// note\r\n{"a": "http://b/*c*/", "d": {"a": 1}}').value).toEqual({
    a: 'http://b/*c*/',
    d: { a: 1 },
  })
  expect(resolve('yaml') in cache).toBe(false)

  parseJsonObject('f', '{a: 1,}')
  expect(resolve('yaml') in cache).toBe(true)
})

test('bytes that are not UTF-8 are rejected, not replaced', () => {
  expect(() => decodeText('f', Buffer.from('\ufeff{}', 'utf16le'))).toThrow('f is not UTF-8')
  expect(() => decodeText('f', Buffer.from('café', 'latin1'))).toThrow('f is not UTF-8')
})

test('excessive nesting is reported as the cause', () => {
  expect(() => parseJsonObject('f', '{a: '.repeat(20_000))).toThrow('f:1: the values are nested too deeply')
})

test.each([
  ['list:\n  - a: 1 # one\n# end\n', 'list:\n  - a: 1 # one\n  - b: 2\n# end\n'],
  ['\ufefflist:\r\n- a: 1\r\n  c: [x]', '\ufefflist:\r\n- a: 1\r\n  c: [x]\r\n- b: 2'],
  ['list:\n  - a:\n      - x\n\n  # - old\n', 'list:\n  - a:\n      - x\n  - b: 2\n\n  # - old\n'],
  ['list: [] # none\n', 'list: [{"b":2}] # none\n'],
  ['{"list": [\n  {"a": 1}, // one\n]}', '{"list": [\n  {"a": 1},\n  {"b":2}, // one\n]}'],
])('an item is appended to %j, and the rest of the text is kept', (text, expectedText) =>
  expect(appendListItem(text, 'list', { b: 2 })).toBe(expectedText),
)
