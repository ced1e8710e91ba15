import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { normalizeName } from '../../protocol/text.ts'
import { matchesNormalizedName, toNormalizedName } from './normalized-name.ts'

test('the fast path for comparing normalized names never changes the result', async () => {
  // The Kelvin sign lowercases to ASCII, and the dotted capital I to two code units.
  const unit = fc.constantFrom('k', 'K', '\u212a', 'i\u0307', '\u0130', '@', '`', ' ', '\u00a0')
  const anyText = fc.string({ unit, maxLength: 4 })

  const property = fc.property(anyText, anyText, (left, right) => {
    expect(matchesNormalizedName(left, toNormalizedName(left))).toBe(true)
    expect(matchesNormalizedName(left, toNormalizedName(right))).toBe(normalizeName(left) === normalizeName(right))
  })
  await fc.assert(property, { seed: 140, numRuns: 2000 })
})
