import { computeSha256Hex } from '../../protocol/canonical.ts'

export const MAX_DEPTH = 512

/** Most objects have a few short keys, which are compared as bytes without allocation. */
const MAX_LISTED_KEYS = 16
const MAX_LISTED_KEY_BYTES = 64
/** V8 hashes a very long string by its length alone, so a `Set` of such strings would take quadratic time. */
const MAX_UNHASHED_KEY_LENGTH = 1024

/** Decodes the JSON string whose content is `bytes[start, end)`. */
export function decodeJsonString(bytes: Buffer, start: number, end: number): string {
  const raw = bytes.toString('utf8', start, end)
  return raw.includes('\\') ? JSON.parse(`"${raw}"`) : raw
}

const toSetKey = (key: string): string =>
  key.length <= MAX_UNHASHED_KEY_LENGTH
    ? key
    : computeSha256Hex(Buffer.from(key, 'utf16le')).padEnd(MAX_UNHASHED_KEY_LENGTH + 1)

/** Tracks the keys of each unclosed object, by depth, to detect duplicates. */
export class ObjectKeyTracker {
  readonly #counts = new Int32Array(MAX_DEPTH + 1)
  readonly #spans = new Int32Array((MAX_DEPTH + 1) * MAX_LISTED_KEYS * 2)
  #sets: Array<Set<string> | undefined> = []

  openObject(depth: number): void {
    this.#counts[depth] = 0
  }

  /** Releases the decoded keys of the previous body. */
  clear(): void {
    if (this.#sets.length > 0) this.#sets = []
  }

  /** Fast path for a key without escapes. If it returns `unsure`, the caller must use `addDecodedKey`. */
  addUnescapedKey(bytes: Buffer, depth: number, start: number, end: number): 'new' | 'repeated' | 'unsure' {
    const count = this.#counts[depth] as number
    const length = end - start
    if (count >= MAX_LISTED_KEYS || length > MAX_LISTED_KEY_BYTES) return 'unsure'
    const spans = this.#spans
    const firstSlot = depth * MAX_LISTED_KEYS * 2
    const freeSlot = firstSlot + count * 2
    for (let slot = firstSlot; slot < freeSlot; slot += 2) {
      if (spans[slot + 1] !== length) continue
      const otherStart = spans[slot] as number
      let matchedBytes = 0
      while (matchedBytes < length && bytes[otherStart + matchedBytes] === bytes[start + matchedBytes]) matchedBytes++
      if (matchedBytes === length) return 'repeated'
    }
    spans[freeSlot] = start
    spans[freeSlot + 1] = length
    this.#counts[depth] = count + 1
    return 'new'
  }

  /** Permanently switches the object at `depth` to a `Set` of keys. Returns true if `key` is new. */
  addDecodedKey(bytes: Buffer, depth: number, key: string): boolean {
    const count = this.#counts[depth] as number
    let set = this.#sets[depth]
    if (count <= MAX_LISTED_KEYS || !set) {
      set = new Set()
      for (
        let slot = depth * MAX_LISTED_KEYS * 2, remainingCount = count;
        remainingCount > 0;
        slot += 2, remainingCount--
      ) {
        const start = this.#spans[slot] as number
        set.add(decodeJsonString(bytes, start, start + (this.#spans[slot + 1] as number)))
      }
      this.#sets[depth] = set
      this.#counts[depth] = MAX_LISTED_KEYS + 1
    }
    return set.size < set.add(toSetKey(key)).size
  }
}
