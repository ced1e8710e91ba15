import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { matchesGlob } from './glob.ts'

test.each([
  ['glm-*', 'GLM-5.3', true],
  [' GLM-5.? ', 'glm-5.3', true],
  ['glm', 'glm-5.3', false],
  ['glm.5.3', 'glm-5.3', false],
  ['*', 'a/b\nc', true],
  ['?', '🚀', true],
  ['v[a-c]', 'vb', true],
  ['v[a-c]', 'v-', false],
  ['v[!a-c]', 'vb', false],
  ['v[!a-c]', 'vd', true],
  ['v[c-a]', 'vb', false],
  ['v[a-]', 'v-', true],
  ['v[]]', 'v]', true],
  ['v[!]]', 'v]', false],
  ['v[^a]', 'v^', true],
  ['v[^a]', 'vb', false],
  ['v[*]', 'vx', false],
  ['v[a', 'v[a', true],
  ['v[]', 'v[]', true],
  ['v[!]', 'v[!]', true],
  ['v\\*', 'v\\x', true],
  ['', 'a', false],
])('%j against %j is %s', (pattern, text, expected) => {
  expect(matchesGlob(pattern, text)).toBe(expected)
})

test('agrees with the equivalent regular expression', async () => {
  const regexByToken = { a: 'a', b: 'b', '*': '.*', '?': '.', '[a-b]': '[a-b]', '[!a]': '[^a]' }
  const anyPattern = fc.array(fc.constantFrom(...Object.keys(regexByToken)), { maxLength: 6 })
  const anyText = fc.string({ unit: fc.constantFrom('a', 'b', 'c'), maxLength: 7 })

  const property = fc.property(anyPattern, anyText, (pattern, text) => {
    const expression = new RegExp(`^${pattern.map((token) => regexByToken[token]).join('')}$`)
    return matchesGlob(pattern.join(''), text) === expression.test(text)
  })
  await fc.assert(property, { seed: 140, numRuns: 3000 })
})

test('patterns that cause catastrophic backtracking terminate', () => {
  expect(matchesGlob(`${'*a'.repeat(60)}b`, 'a'.repeat(128))).toBe(false)
  expect(matchesGlob('['.repeat(250_000), '['.repeat(128))).toBe(false)
})
