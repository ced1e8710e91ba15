import * as z from 'zod'

export const normalizeName = (text: string): string => text.trim().toLowerCase()

/** Returns the first `count` code points of `text`. */
export const truncateCodePoints = (text: string, count: number): string =>
  text.length <= count ? text : [...text.slice(0, count * 2)].slice(0, count).join('')

/** Compares by UTF-16 code unit, so that the order is independent of the locale. */
export const compareStrings = (left: string, right: string): number => (left < right ? -1 : left > right ? 1 : 0)

/** Returns a schema for a string of 1 to `maxLength` code points. */
export const createBoundedStringSchema = (maxLength: number) =>
  z
    .string()
    .refine(
      (text) => text !== '' && truncateCodePoints(text, maxLength) === text,
      `must be 1 to ${maxLength} characters long`,
    )

/**
 * Escapes control and bidirectional characters, so that untrusted `text` cannot inject terminal sequences or reorder
 * output.
 */
export const escapeControlCharacters = (text: string): string =>
  text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, escapeCodeUnit)

export const escapeCodeUnit = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`
