import { normalizeName } from '../../protocol/text.ts'
import type { BodySchema, ScannedField } from '../apis/body-schema.ts'
import { decodeJsonString } from './json-keys.ts'
import { INVALID, QUOTE, skipScalar, skipString } from './json-tokens.ts'

/** A longer string cannot be a model id or an option, and is not decoded. */
const MAX_VALUE_BYTES = 4096
/** Stands for a string that is longer than `MAX_VALUE_BYTES`. */
const TRUNCATED_STRING = '…'
const MAX_ADDITIONAL_MODELS = 64
const OPEN_BRACE = 0x7b
const OPEN_BRACKET = 0x5b
const CLOSE_BRACE = 0x7d

/** The values of one request body that its `BodySchema` selects. */
export class ScannedValues {
  /** The top-level `model`, if it is a string. */
  model: string | null = null
  /** Normalized and distinct. */
  readonly additionalModels: string[] = []
  /** True if a value in the position of a model id cannot be validated. */
  hasInvalidModel = false
  readonly fields = new Map<string, ScannedField>()

  /**
   * Records the value that starts at `start`, and returns the number of bytes that it read. The scanner reports a value
   * that is not valid JSON.
   */
  recordValue(schema: BodySchema, bytes: Buffer, view: DataView, start: number): number {
    const firstByte = bytes[start]
    let end = start + 1
    let value: unknown
    if (firstByte === QUOTE) {
      end = skipString(view, start + 1, start + MAX_VALUE_BYTES)
      if (end === INVALID) return 0
      value = end >= start + MAX_VALUE_BYTES ? TRUNCATED_STRING : decodeJsonString(bytes, start + 1, end)
    } else if (firstByte === OPEN_BRACE || firstByte === OPEN_BRACKET) {
      while ((bytes[end] as number) <= 0x20 && bytes[end] !== 0) end++
      value = firstByte === OPEN_BRACE ? {} : []
    } else {
      end = skipScalar(view, start)
      if (end === INVALID) return 0
      value = JSON.parse(bytes.toString('latin1', start, end))
    }
    if (schema.fieldName !== null) {
      const isEmptyObject = firstByte === OPEN_BRACE && bytes[end] === CLOSE_BRACE
      this.fields.set(schema.fieldName, { value, start, isEmptyObject })
    }
    if (schema.modelRole !== null) this.#recordModel(schema, value)
    return end - start
  }

  #recordModel({ modelRole, elements }: BodySchema, value: unknown): void {
    if (typeof value === 'string') {
      if (value === TRUNCATED_STRING) this.hasInvalidModel = true
      if (modelRole === 'primary') this.model = value
      else this.#addAdditionalModel(normalizeName(value))
    } else if (
      modelRole === 'additional' ? value !== null : modelRole === 'shorthand' && Array.isArray(value) && !elements
    )
      this.hasInvalidModel = true
  }

  #addAdditionalModel(model: string): void {
    if (this.additionalModels.includes(model)) return
    if (this.additionalModels.length < MAX_ADDITIONAL_MODELS) this.additionalModels.push(model)
    else this.hasInvalidModel = true
  }
}
