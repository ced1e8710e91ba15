import type { Env } from '../ports.ts'
import { Failure } from '../protocol/failure.ts'
import { findNearestName } from '../protocol/suggest.ts'

const PREFIX = 'GATEWAY_'
export const QUOTED_PATTERN = /^(["']).*\1$/s
// A space or a control character would not be preserved in an HTTP header.
export const HEADER_SAFE_PATTERN = /^[!-~]+$/
const MAX_TYPO_LENGTH_DIFFERENCE = 2

export const createSettingError = (name: string, problem: string, hint: string): Failure =>
  new Failure('usage', `${PREFIX}${name} ${problem}`, hint)

/** Expands a leading `~`, because no shell processes an environment file or the accounts file. */
export const expandHomeDirectory = (path: string, homeDirectory: string): string =>
  path.replace(/^~(?=\/|$)/, () => homeDirectory)

export type EnvReader = ReturnType<typeof createEnvReader>

/** Readers for `GATEWAY_*` variables. Each takes `name` without the prefix. A blank variable is treated as unset. */
export function createEnvReader(env: Env) {
  const knownNames = new Set<string>()

  function readString(name: string): string | null {
    knownNames.add(name)
    const value = env[PREFIX + name]?.trim() || null
    if (value === null || !QUOTED_PATTERN.test(value)) return value
    throw createSettingError(
      name,
      'is wrapped in quotes',
      'remove them: some loaders, such as `docker --env-file`, keep quotes',
    )
  }

  function readInteger(name: string, defaultValue: number, min: number, max: number): number {
    const rawValue = readString(name)
    if (rawValue === null) return defaultValue
    const value = Number(rawValue)
    if (/^\d+$/.test(rawValue) && value >= min && value <= max) return value
    throw createSettingError(
      name,
      `must be an integer from ${min} to ${max}`,
      `unset it for the default, ${defaultValue}`,
    )
  }

  const readList = (name: string): string[] =>
    (readString(name) ?? '')
      .split(',')
      .map((entry) => entry.trim())
      .filter(Boolean)

  /**
   * A typo in `GOVERNED_REPOS` would fail open. Dissimilar names are ignored, because they may belong to other
   * software.
   * @param ignoredPattern Matches names that are not checked.
   */
  function rejectMisspelledNames(ignoredPattern: RegExp | null): void {
    for (const variable of Object.keys(env)) {
      const name = variable.slice(PREFIX.length)
      if (!variable.startsWith(PREFIX) || knownNames.has(name) || ignoredPattern?.test(name)) continue
      const suggestion = findNearestName(name, knownNames)
      if (
        suggestion &&
        Math.abs(suggestion.length - name.length) <= MAX_TYPO_LENGTH_DIFFERENCE &&
        readString(suggestion) === null
      ) {
        throw createSettingError(name, 'is not a setting', `did you mean ${PREFIX}${suggestion}?`)
      }
    }
  }

  return { readString, readInteger, readList, rejectMisspelledNames }
}
