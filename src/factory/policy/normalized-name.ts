import { normalizeName } from '../../protocol/text.ts'

const CASE_BIT = 0x20

/** A normalized name, with its length and its first and last character codes precomputed for fast comparison. */
export interface NormalizedName {
  text: string
  length: number
  firstCharCode: number
  lastCharCode: number
}

export function toNormalizedName(name: string): NormalizedName {
  const text = normalizeName(name)
  const { length } = text
  return {
    text,
    length,
    firstCharCode: text.charCodeAt(0) | CASE_BIT,
    lastCharCode: text.charCodeAt(length - 1) | CASE_BIT,
  }
}

/**
 * Whether `name` normalizes to `expected`. Normalization dominates the cost for a large set, so the length and the
 * first and last characters are compared first.
 */
export function matchesNormalizedName(name: string, expected: NormalizedName): boolean {
  const firstCharCode = name.charCodeAt(0)
  const lastCharCode = name.charCodeAt(name.length - 1)
  // If both ends are visible ASCII, trimming is a no-op, and lowercasing never shortens a string.
  if (firstCharCode > 0x20 && firstCharCode < 0x7f && lastCharCode > 0x20 && lastCharCode < 0x7f)
    if (
      name.length > expected.length ||
      (firstCharCode | CASE_BIT) !== expected.firstCharCode ||
      (lastCharCode | CASE_BIT) !== expected.lastCharCode
    )
      return false
  return normalizeName(name) === expected.text
}
