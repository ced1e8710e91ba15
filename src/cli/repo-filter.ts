import { findRepository, type Settings } from '../factory/settings/settings.ts'
import { Failure } from '../protocol/failure.ts'
import { parseRepository, toRepositorySlug } from '../protocol/repo.ts'
import { buildSuggestionHint } from '../protocol/suggest.ts'
import { normalizeName, truncateCodePoints } from '../protocol/text.ts'

/** Returns the slug that the gateway knows `text` by. It never contains the password of a clone URL. */
export function resolveRepoFilter(settings: Settings, text: string): string {
  // A GitLab subgroup has no canonical name, but a v1 key can have its path as a slug.
  const path = normalizeName(text).replace(/^(?:[a-z+]+:\/\/[^/]*\/|.*@[^:/]*[:/]|.*@)(.*?)(?:\.git)?\/?$/s, '$1')
  const slug = findRepository(settings, text)?.slug ?? toRepositorySlug(parseRepository(text) ?? path)
  if (slug === '') throw new Failure('usage', '--repo is empty', 'give a name such as acme/project-x')
  return truncateCodePoints(slug, 512)
}

/** Throws a usage `Failure` with a suggestion, unless `slug` is in hfroute.json or in the ledger. */
export async function assertKnownRepository(
  settings: Settings,
  slug: string,
  listLedgerSlugs: () => Promise<string[]>,
): Promise<void> {
  const repos = Object.values(settings.repos)
  if (repos.some((repo) => repo.slug === slug)) return
  const namesBySlug = new Map([
    ...(await listLedgerSlugs()).map((known) => [known, known] as const),
    ...repos.map((repo) => [repo.slug, repo.name] as const),
  ])
  if (namesBySlug.has(slug)) return
  throw new Failure(
    'usage',
    `neither hfroute.json nor the gateway knows the repository "${slug}"`,
    namesBySlug.size > 0 ? buildSuggestionHint(slug, [...namesBySlug.values()]) : 'the gateway has recorded no request',
  )
}
