import { normalizeName } from './text.ts'

const STAR = Symbol('any run of characters')
type Token = typeof STAR | ((character: string) => boolean)

export const isGlob = (pattern: string): boolean => /[*?[]/.test(pattern)

/** Whether `model` matches any of `patterns`. An empty list allows every model. */
export const isModelAllowed = (patterns: readonly string[], model: string): boolean =>
  patterns.length === 0 || patterns.some((pattern) => matchesGlob(pattern, model))

/**
 * Matches all of `text` against the shell glob `pattern`, after normalizing both. Only the last star backtracks, so the
 * time is linear in the pattern length for a given text; a regular expression would be exponential in the star count.
 */
export function matchesGlob(pattern: string, text: string): boolean {
  const tokens = tokenizePattern([...normalizeName(pattern)])
  const characters = [...normalizeName(text)]
  let tokenIndex = 0
  let retry: { tokenIndex: number; index: number } | null = null
  for (let index = 0; index < characters.length; ) {
    const token = tokens[tokenIndex]
    if (token === STAR) retry = { tokenIndex: ++tokenIndex, index }
    else if (token?.(characters[index] ?? '')) [tokenIndex, index] = [tokenIndex + 1, index + 1]
    else if (retry) [tokenIndex, index] = [retry.tokenIndex, ++retry.index]
    else return false
  }
  return tokens.slice(tokenIndex).every((token) => token === STAR)
}

function tokenizePattern(pattern: string[]): Token[] {
  const tokens: Token[] = []
  const lastBracketIndex = pattern.lastIndexOf(']')
  for (let index = 0; index < pattern.length; index++) {
    const symbol = pattern[index]
    const negated = pattern[index + 1] === '!'
    const firstMember = index + (negated ? 2 : 1)
    if (symbol === '*') {
      if (tokens.at(-1) !== STAR) tokens.push(STAR)
    } else if (symbol === '[' && firstMember < lastBracketIndex) {
      // As in the shell, a `]` in the first position is a class member.
      index = pattern.indexOf(']', firstMember + 1)
      tokens.push(compileCharacterClass(pattern.slice(firstMember, index), negated))
    } else tokens.push((character) => symbol === '?' || character === symbol)
  }
  return tokens
}

function compileCharacterClass(members: string[], negated: boolean): Token {
  const codePoints = members.map(getCodePoint)
  const ranges: Array<[low: number, high: number]> = []
  for (let index = 0; index < codePoints.length; index++) {
    const low = codePoints[index] ?? 0
    if (members[index + 1] === '-' && index + 2 < codePoints.length) index += 2
    ranges.push([low, codePoints[index] ?? 0])
  }
  return (character) => {
    const codePoint = getCodePoint(character)
    return ranges.some(([low, high]) => low <= codePoint && codePoint <= high) !== negated
  }
}

const getCodePoint = (character: string): number => character.codePointAt(0) ?? 0
