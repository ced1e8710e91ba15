import { hash } from 'node:crypto'
import { escapeCodeUnit } from './text.ts'

const NON_ASCII_PATTERN = /[\u007f-\uffff]/g

/** Serializes `value` for hashing: sorted keys, ASCII only, and no whitespace unless `indent` is given. */
export function toCanonicalJson(value: unknown, indent?: number): string {
  const json = JSON.stringify(sortKeysDeep(value), null, indent)
  // Both checks are vectorized, and the pattern is not.
  const needsEscapes = Buffer.byteLength(json) !== json.length || json.includes('\x7f')
  return needsEscapes ? json.replace(NON_ASCII_PATTERN, escapeCodeUnit) : json
}

export const computeSha256Hex = (content: string | Uint8Array): string => hash('sha256', content)

export const computeTaggedHash = (content: string | Uint8Array): string => `sha256:${computeSha256Hex(content)}`

/** Returns `prefix` followed by a hash of `content`, such as `dec_…`. */
export const deriveId = (prefix: string, content: string): string =>
  `${prefix}_${computeSha256Hex(content).slice(0, 32)}`

function sortKeysDeep(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value
  if (Array.isArray(value)) return value.map(sortKeysDeep)
  const sorted: Record<string, unknown> = {}
  for (const key of Object.keys(value).sort()) {
    const member = sortKeysDeep((value as Record<string, unknown>)[key])
    // Assigning `__proto__` would set the prototype and omit the key from the hash.
    if (key === '__proto__') Object.defineProperty(sorted, key, { value: member, enumerable: true })
    else sorted[key] = member
  }
  return sorted
}
