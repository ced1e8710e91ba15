import { type BodySchema, IGNORED_SCHEMA } from '../apis/body-schema.ts'
import type { RefusalCode } from './errors.ts'
import { decodeJsonString, MAX_DEPTH, ObjectKeyTracker } from './json-keys.ts'
import { INVALID, QUOTE, skipScalar, skipString, skipUnescapedText } from './json-tokens.ts'
import { ScannedValues } from './scanned-values.ts'

export const MAX_KEYS = 1_000_000
export const MAX_KEY_BYTES = 65_536
/** Fixed cost deducted from `budgetBytes` for decoding a key or a value, in addition to its length. */
const DECODE_COST_BYTES = 256

// Parser states: the next expected token.
const VALUE = 0
const VALUE_OR_CLOSE = 1
const KEY = 2
const KEY_OR_CLOSE = 3
const COLON = 4
const COMMA_OR_CLOSE = 5
const REST_OF_STRING = 6

export type ScanResult = RefusalCode | 'ok' | 'paused'

/**
 * Single-pass scanner that builds no object tree. It checks that the body is one strict JSON object, detects duplicate
 * keys at any depth, and records the values that a `BodySchema` selects. The caller must validate UTF-8.
 */
export class JsonScanner {
  /** The values scanned so far. `start` creates a new object. */
  values = new ScannedValues()
  #bytes: Buffer = Buffer.alloc(0)
  #view = new DataView(this.#bytes.buffer)
  #end = 0
  #offset = 0
  #expectedToken = VALUE
  #valueSchema = IGNORED_SCHEMA
  #depth = 0
  #keyCount = 0
  #hasDuplicateKey = false
  /** Indexed by depth: 1 if the container is an object. */
  readonly #isObject = new Uint8Array(MAX_DEPTH + 1)
  /** Indexed by depth: the schema of an object, or of an array's elements. */
  readonly #schemas = new Array<BodySchema>(MAX_DEPTH + 1).fill(IGNORED_SCHEMA)
  readonly #keys = new ObjectKeyTracker()

  /** `bytes` must contain the body up to `end`, followed by `PADDING_BYTES` zero bytes. */
  start(bytes: Buffer, end: number, schema: BodySchema): void {
    if (bytes !== this.#bytes) this.#view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
    this.#bytes = bytes
    this.#end = end
    this.#offset = this.#depth = this.#keyCount = 0
    this.#expectedToken = VALUE
    this.#valueSchema = schema
    this.#hasDuplicateKey = false
    this.values = new ScannedValues()
    this.#keys.clear()
  }

  /** Returns `paused` after about `budgetBytes` of work. Call it again to resume. */
  run(budgetBytes: number): ScanResult {
    const bytes = this.#bytes
    const view = this.#view
    const isObjectAtDepth = this.#isObject
    const schemas = this.#schemas
    let offset = this.#offset
    let expectedToken = this.#expectedToken
    let valueSchema = this.#valueSchema
    let depth = this.#depth
    let stopOffset = offset + budgetBytes

    while (offset < stopOffset) {
      if (expectedToken === REST_OF_STRING) {
        offset = skipString(view, offset, stopOffset)
        if (offset === INVALID) return 'body-not-json-object'
        if (offset >= stopOffset) break
        offset += 1
        expectedToken = COMMA_OR_CLOSE
      }
      const byte = view.getUint8(offset)
      if (byte <= 0x20) {
        if (byte !== 0x20 && byte !== 0x0a && byte !== 0x0d && byte !== 0x09) {
          return offset === this.#end && depth === 0 && expectedToken === COMMA_OR_CLOSE
            ? this.#getResult()
            : 'body-not-json-object'
        }
        offset += 1
      } else if (byte === 0x7d || byte === 0x5d) {
        const isObject = byte === 0x7d
        const mayClose =
          expectedToken === COMMA_OR_CLOSE || expectedToken === (isObject ? KEY_OR_CLOSE : VALUE_OR_CLOSE)
        if (!mayClose || depth === 0 || isObject !== (isObjectAtDepth[depth] === 1)) return 'body-not-json-object'
        depth -= 1
        offset += 1
        expectedToken = COMMA_OR_CLOSE
      } else if (expectedToken === COMMA_OR_CLOSE) {
        if (byte !== 0x2c || depth === 0) return 'body-not-json-object'
        offset += 1
        expectedToken = isObjectAtDepth[depth] === 1 ? KEY : VALUE
        valueSchema = schemas[depth] as BodySchema
      } else if (expectedToken === COLON) {
        if (byte !== 0x3a) return 'body-not-json-object'
        offset += 1
        expectedToken = VALUE
      } else if (expectedToken >= KEY) {
        if (byte !== QUOTE) return 'body-not-json-object'
        if (++this.#keyCount > MAX_KEYS) return 'too-many-json-keys'
        const start = offset + 1
        const keyLimitOffset = start + MAX_KEY_BYTES + 1
        const unescapedEnd = skipUnescapedText(view, start, keyLimitOffset)
        const end =
          view.getUint8(unescapedEnd) === QUOTE ? unescapedEnd : skipString(view, unescapedEnd, keyLimitOffset)
        if (end === INVALID) return 'body-not-json-object'
        if (end >= keyLimitOffset) return 'json-key-too-long'
        const keyStatus = end === unescapedEnd ? this.#keys.addUnescapedKey(bytes, depth, start, end) : 'unsure'
        const objectSchema = schemas[depth] as BodySchema
        if (keyStatus === 'unsure') {
          const key = decodeJsonString(bytes, start, end)
          if (!this.#keys.addDecodedKey(bytes, depth, key)) this.#hasDuplicateKey = true
          valueSchema = objectSchema.members.find((member) => member.key === key)?.schema ?? IGNORED_SCHEMA
          stopOffset -= DECODE_COST_BYTES + (end - start) * 4
        } else {
          if (keyStatus === 'repeated') this.#hasDuplicateKey = true
          valueSchema =
            objectSchema === IGNORED_SCHEMA ? objectSchema : findMemberSchema(objectSchema, bytes, start, end)
        }
        const hasColon = view.getUint8(end + 1) === 0x3a
        offset = hasColon ? end + 2 : end + 1
        expectedToken = hasColon ? VALUE : COLON
      } else {
        if (depth === 0 && byte !== 0x7b) return 'body-not-json-object'
        if (valueSchema.modelRole !== null || valueSchema.fieldName !== null)
          stopOffset -= DECODE_COST_BYTES + this.values.recordValue(valueSchema, bytes, view, offset) * 4
        if (byte === QUOTE) {
          offset += 1
          expectedToken = REST_OF_STRING
        } else if (byte === 0x7b || byte === 0x5b) {
          if (depth === MAX_DEPTH) return 'json-too-deep'
          depth += 1
          offset += 1
          if (byte === 0x7b) this.#keys.openObject(depth)
          else valueSchema = valueSchema.elements ?? IGNORED_SCHEMA
          isObjectAtDepth[depth] = byte === 0x7b ? 1 : 0
          schemas[depth] = valueSchema
          expectedToken = byte === 0x7b ? KEY_OR_CLOSE : VALUE_OR_CLOSE
        } else {
          offset = skipScalar(view, offset)
          if (offset === INVALID) return 'body-not-json-object'
          expectedToken = COMMA_OR_CLOSE
        }
      }
    }
    this.#offset = offset
    this.#expectedToken = expectedToken
    this.#valueSchema = valueSchema
    this.#depth = depth
    return 'paused'
  }

  #getResult(): ScanResult {
    if (this.#hasDuplicateKey) return 'duplicate-json-key'
    return this.values.model?.trim() ? 'ok' : 'missing-model-key'
  }
}

/** Returns the schema of the member whose key is `bytes[start, end)`, without allocating. */
function findMemberSchema({ members }: BodySchema, bytes: Buffer, start: number, end: number): BodySchema {
  for (const { key, schema } of members) {
    if (key.length !== end - start) continue
    let index = 0
    while (index < key.length && bytes[start + index] === key.charCodeAt(index)) index++
    if (index === key.length) return schema
  }
  return IGNORED_SCHEMA
}
