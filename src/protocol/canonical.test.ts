import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { computeTaggedHash, deriveId, toCanonicalJson } from './canonical.ts'

test('keys are sorted at every depth, with no spaces', () => {
  expect(toCanonicalJson({ b: [{ z: null, a: 1 }], a: true })).toBe('{"a":true,"b":[{"a":1,"z":null}]}')
})

test('each unit from 0x7f up is a lower-case escape', () => {
  expect(toCanonicalJson('~\x7fé🚀\ud83d\n')).toBe('"~\\u007f\\u00e9\\ud83d\\ude80\\ud83d\\n"')
  expect(toCanonicalJson('\x7f')).toBe('"\\u007f"')
})

test('a key called __proto__ is kept', () => {
  expect(toCanonicalJson(JSON.parse('{"a":2,"__proto__":1}'))).toBe('{"__proto__":1,"a":2}')
})

test('any value round-trips through its ASCII form', async () => {
  const property = fc.property(fc.json({ stringUnit: 'binary' }), (json) => {
    const text = toCanonicalJson(JSON.parse(json))
    expect(text).toMatch(/^[ -~]*$/)
    expect(JSON.parse(text)).toEqual(JSON.parse(json))
  })
  await fc.assert(property, { seed: 5 })
})

test('hashes are SHA-256', () => {
  expect(computeTaggedHash('abc')).toBe('sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad')
  expect(deriveId('dec', 'abc')).toBe('dec_ba7816bf8f01cfea414140de5dae2223')
})
