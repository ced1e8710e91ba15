import { expect, test } from 'vitest'
import {
  areSecretsEqual,
  generateControlToken,
  generateKeyToken,
  generateOperatorToken,
  generateUlid,
  parseBearerToken,
} from './tokens.ts'

const entropy = { getRandomBytes: (count) => Uint8Array.from({ length: count }, (_, index) => 255 - index) }

test('tokens have their documented formats', () => {
  expect(generateKeyToken(generateUlid(1e12, entropy), entropy)).toMatch(/^hfgw_[0-9A-HJKMNP-TV-Z]{26}\.[\w-]{43}$/)
  expect(generateControlToken(entropy)).toMatch(/^hfgwctl_[\w-]{43}$/)
  expect(generateOperatorToken(entropy)).toMatch(/^hfop_[\w-]{43}$/)
})

test('a ULID starts with its time, so ids sort by age', () => {
  expect(generateUlid(32 * 32 + 31, entropy).slice(0, 10)).toBe('000000010Z')
  expect(generateUlid(1e12, entropy) < generateUlid(1e12 + 1, entropy)).toBe(true)
})

test('secrets are equal only if the strings are identical', () => {
  expect(['abc', 'abd', 'ab', 'abc ', ''].map((text) => areSecretsEqual(text, 'abc'))).toEqual([
    true,
    ...Array(4).fill(false),
  ])
})

test.each([
  ['Bearer abc', 'abc'],
  ['bearer  abc ', 'abc'],
  ['Bearer abc def', null],
  ['Basic abc', null],
  ['Bearer ', null],
  [undefined, null],
])('the bearer token in %j is %j', (header, token) => expect(parseBearerToken(header)).toBe(token))
