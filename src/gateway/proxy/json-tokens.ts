// Functions that skip strict JSON tokens. The input must be followed by `PADDING_BYTES` zero bytes: zero is invalid
// everywhere in JSON, so it terminates every loop without a bounds check.

export const PADDING_BYTES = 32
export const INVALID = -1

export const QUOTE = 0x22
const BACKSLASH = 0x5c

const buildLookupTable = (characters: string): Uint8Array => {
  const table = new Uint8Array(256)
  for (const byte of Buffer.from(characters)) table[byte] = 1
  return table
}
const SHORT_ESCAPES = buildLookupTable('"\\/bfnrt')
const HEX_DIGITS = buildLookupTable('0123456789abcdefABCDEF')

/**
 * Sets the high bit of the first byte of `word` that is a quote, a backslash or a control character. Later bytes may be
 * flagged too.
 */
const flagSpecialBytes = (word: number): number =>
  (((word ^ 0x02020202) - 0x21212121) | 0 | (((word ^ 0x5c5c5c5c) - 0x01010101) | 0)) & ~word & (0x80808080 | 0)

const findFirstFlaggedByte = (flags: number): number => (31 - Math.clz32(flags & -flags)) >> 3

/** Returns the offset of the first quote, backslash or control character, or an offset at or after `stopOffset`. */
export function skipUnescapedText(view: DataView, startOffset: number, stopOffset: number): number {
  let offset = startOffset
  for (; offset < stopOffset; offset += 4) {
    const flags = flagSpecialBytes(view.getInt32(offset, true))
    if (flags !== 0) return offset + findFirstFlaggedByte(flags)
  }
  return offset
}

// Source code has an escape every few words, and a branch on each would be mispredicted. Strings are therefore first
// run through a branchless state machine, two bytes per step. Each state is the bit shift that selects its successor
// from a `TRANSITION_TABLE` entry.
const IN_TEXT = 0
const IN_ESCAPE = 5
const NEEDS_SLOW_PATH = 10
const STATE_MASK = 31
const BLOCK_BYTES = 16

function getNextState(state: number, byte: number): number {
  if (state === IN_ESCAPE) return SHORT_ESCAPES[byte] === 1 ? IN_TEXT : NEEDS_SLOW_PATH
  if (state === NEEDS_SLOW_PATH || byte === QUOTE || byte < 0x20) return NEEDS_SLOW_PATH
  return byte === BACKSLASH ? IN_ESCAPE : IN_TEXT
}

const TRANSITION_TABLE = new Uint16Array(0x10000).map((_, pair) => {
  const encodeTransition = (state: number) => getNextState(getNextState(state, pair & 0xff), pair >> 8) << state
  return encodeTransition(IN_TEXT) | encodeTransition(IN_ESCAPE) | encodeTransition(NEEDS_SLOW_PATH)
})

/** A shift uses only the low five bits of its count, so `state` needs no masking between steps. */
function advanceEightBytes(view: DataView, offset: number, state: number): number {
  const low = view.getInt32(offset, true)
  const high = view.getInt32(offset + 4, true)
  const middleState = (TRANSITION_TABLE[low >>> 16] as number) >> ((TRANSITION_TABLE[low & 0xffff] as number) >> state)
  return (TRANSITION_TABLE[high >>> 16] as number) >> ((TRANSITION_TABLE[high & 0xffff] as number) >> middleState)
}

/** Skips complete blocks that contain only text and short escapes. Never stops inside an escape. */
function skipBlocks(view: DataView, startOffset: number, stopOffset: number): number {
  let offset = startOffset
  let state = IN_TEXT
  for (; offset < stopOffset; offset += BLOCK_BYTES) {
    const next = advanceEightBytes(view, offset + 8, advanceEightBytes(view, offset, state)) & STATE_MASK
    if (next === NEEDS_SLOW_PATH) break
    state = next
  }
  return state === IN_ESCAPE ? offset - 1 : offset
}

/** Returns the offset of the closing quote, a resumable offset at or after `stopOffset`, or `INVALID`. */
export function skipString(view: DataView, startOffset: number, stopOffset: number): number {
  let offset = startOffset
  while (offset < stopOffset) {
    const scanStopOffset = offset + BLOCK_BYTES * 2
    while (offset < scanStopOffset) {
      offset = skipUnescapedText(view, offset, scanStopOffset)
      if (offset >= scanStopOffset) break
      const byte = view.getUint8(offset)
      if (byte !== BACKSLASH) return byte === QUOTE ? offset : INVALID
      if (SHORT_ESCAPES[view.getUint8(offset + 1)] === 1) offset += 2
      else if (isUnicodeEscape(view, offset)) offset += 6
      else return INVALID
    }
    offset = skipBlocks(view, offset, stopOffset)
  }
  return offset
}

function isUnicodeEscape(view: DataView, offset: number): boolean {
  for (let digit = offset + 2; digit < offset + 6; digit++) if (HEX_DIGITS[view.getUint8(digit)] !== 1) return false
  return view.getUint8(offset + 1) === 0x75
}

const TRUE_WORD = 0x65757274
const FALSE_SUFFIX_WORD = 0x65736c61
const NULL_WORD = 0x6c6c756e

/** Returns the offset after `true`, `false`, `null` or a number, or `INVALID`. */
export function skipScalar(view: DataView, startOffset: number): number {
  const word = view.getInt32(startOffset, true)
  if (word === TRUE_WORD || word === NULL_WORD) return startOffset + 4
  if ((word & 0xff) === 0x66)
    return view.getInt32(startOffset + 1, true) === FALSE_SUFFIX_WORD ? startOffset + 5 : INVALID
  let offset = view.getUint8(startOffset) === 0x2d ? startOffset + 1 : startOffset
  offset = view.getUint8(offset) === 0x30 ? offset + 1 : skipDigits(view, offset)
  if (offset !== INVALID && view.getUint8(offset) === 0x2e) offset = skipDigits(view, offset + 1)
  if (offset === INVALID || (view.getUint8(offset) | 0x20) !== 0x65) return offset
  const sign = view.getUint8(offset + 1)
  return skipDigits(view, sign === 0x2b || sign === 0x2d ? offset + 2 : offset + 1)
}

const areAllDigits = (word: number): boolean =>
  (((word - 0x30303030) | 0 | ((word + 0x46464646) | 0) | word) & (0x80808080 | 0)) === 0

/** Returns the offset after one or more digits, or `INVALID`. */
function skipDigits(view: DataView, startOffset: number): number {
  let offset = startOffset
  while (areAllDigits(view.getInt32(offset, true))) offset += 4
  while ((view.getUint8(offset) - 0x30) >>> 0 < 10) offset += 1
  return offset === startOffset ? INVALID : offset
}
