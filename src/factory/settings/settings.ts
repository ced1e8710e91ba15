import { Failure } from '../../protocol/failure.ts'
import { parseRepository } from '../../protocol/repo.ts'
import { buildSuggestionHint } from '../../protocol/suggest.ts'
import { normalizeName, truncateCodePoints } from '../../protocol/text.ts'
import type { RepoSettings, Settings } from './schema.ts'

export { addRepository } from './edit.ts'
export { getSettingsPath, readSettings } from './file.ts'
export * from './schema.ts'

const INIT_HINT = 'add one with `hfroute init <owner/repo>`'

/**
 * Finds a repository by name, git URL or slug, ignoring case. If `text` is undefined, returns the only repository.
 * Returns null if there is no match.
 */
export function findRepository(settings: Settings, text: string | undefined): RepoSettings | null {
  const repos = Object.values(settings.repos)
  if (text === undefined) return repos.length === 1 ? (repos[0] ?? null) : null
  const normalizedName = normalizeName(text)
  // An exact match comes first, because a listed name may itself end in `.git`.
  const exactMatch = repos.find(({ name, slug }) => name === normalizedName || slug === normalizedName)
  return exactMatch ?? settings.repos[parseRepository(text) ?? ''] ?? null
}

/** Like `findRepository`, but throws a usage `Failure` with a suggestion instead of returning null. */
export function requireRepository(settings: Settings, text: string | undefined): RepoSettings {
  const repo = findRepository(settings, text)
  if (repo) return repo
  const names = Object.keys(settings.repos)
  if (names.length === 0) throw new Failure('usage', 'hfroute.json lists no repository', INIT_HINT)
  if (text === undefined)
    throw new Failure(
      'usage',
      `hfroute.json lists ${names.length} repositories`,
      `add --repo and ${buildSuggestionHint('', names)}`,
    )
  // Everything up to an `@` is dropped, because a clone URL can contain a password.
  const displayName = parseRepository(text) ?? text.slice(text.lastIndexOf('@') + 1)
  throw new Failure(
    'usage',
    `hfroute.json has no repository "${truncateCodePoints(displayName, 200)}"`,
    buildSuggestionHint(displayName, names),
  )
}
