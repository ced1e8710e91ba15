import { normalizeName, truncateCodePoints } from './text.ts'

export const REPO_CLASSES = ['personal', 'client', 'hydraflow'] as const
export type RepoClass = (typeof REPO_CLASSES)[number]

const CANONICAL_PATTERN = /^[a-z0-9_][a-z0-9._-]*\/[a-z0-9_][a-z0-9._-]*$/
const MAX_SLUG_LENGTH = 512

/**
 * Returns `text` as lower-case `owner/repo`, or null. A slug cannot be converted back: `a-b-c` could be `a/b-c` or
 * `a-b/c`.
 */
export function parseCanonicalRepository(text: string): string | null {
  const normalized = normalizeName(text)
  return CANONICAL_PATTERN.test(normalized) && !normalized.includes('..') ? normalized : null
}

// The scheme and authority of a URL, the `user@host:` of an scp-style address, or a bare host name before two segments.
const REMOTE_PREFIX_PATTERN =
  /^(?:[a-z][a-z+]*:\/\/[^/]+\/|(?:[^@/]+@)?[\w.-]+:\/?|[\w-]+(?:\.[\w-]+)+\/(?=[^/]+\/[^/]))/
const MAX_TYPED_LENGTH = 2048

/**
 * Parses a repository as a user types it: `owner/repo` in any case, with or without `.git`, or its git or web URL.
 * Returns the canonical name, or null. A path of more than two segments, such as a GitLab subgroup, has no canonical
 * name. Do not echo `text` in an error: a URL can contain a password.
 */
export function parseRepository(text: string): string | null {
  if (text.length > MAX_TYPED_LENGTH) return null
  const normalized = normalizeName(text)
  const prefix = REMOTE_PREFIX_PATTERN.exec(normalized)?.[0] ?? ''
  const path = prefix ? normalized.slice(prefix.length).replace(/[?#].*/, '') : normalized
  // GitHub has no subgroups, so further segments name a page of the repository.
  const name = /(?:^|[/@.])github\.com\/$/.test(prefix) ? path.split('/', 2).join('/') : path
  return parseCanonicalRepository(name.replace(/(?:\.git)?\/?$/, ''))
}

/** Like `parseRepository`, but also accepts a slug, which it returns in lower case. */
export const parseRepositoryOrSlug = (text: string): string | null =>
  parseRepository(text) ?? (parseCanonicalRepository(`owner/${text.trim()}`) ? normalizeName(text) : null)

/** Like `parseRepository`, but also accepts a glob over canonical names, which it returns in lower case. */
export function parseRepositoryPattern(text: string): string | null {
  const normalized = normalizeName(text)
  // Fast path: every spawn parses each entry of `gateway_enforced_repos`, and most are canonical.
  if (parseCanonicalRepository(normalized) && !normalized.endsWith('.git')) return normalized
  return /^(?=.*[*?[])[\w./*?[\]!-]{1,256}$/.test(normalized) ? normalized : parseRepository(text)
}

/** Normalizes a canonical name or a slug to a slug. */
export const toRepositorySlug = (text: string): string =>
  parseCanonicalRepository(text)?.replace('/', '-') ?? normalizeName(text)

/** Returns the non-empty, length-limited slug that a spawn is recorded under. */
export const toRuntimeSlug = (text: string): string =>
  truncateCodePoints(toRepositorySlug(text), MAX_SLUG_LENGTH) || 'unknown'
