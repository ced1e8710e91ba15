import type { Budget } from '../../protocol/budget.ts'
import { matchesGlob } from '../../protocol/glob.ts'
import { normalizeName } from '../../protocol/text.ts'

/** What a budget's `match` is compared with. */
export interface MatchSubject {
  /** Canonical, or null if the key has only a slug. */
  repo: string | null
  repoSlug: string
  principalId: string
  accountId: string
  /** Null matches every pattern. Use it to find the budgets that a request with any model could match. */
  model: string | null
}

type Predicate = (normalizedName: string) => boolean

const MAX_CACHED_SUBJECTS = 10_000
const GLOB_SYNTAX_PATTERN = /[*?[]/

function compilePatterns(patterns: readonly string[]): Predicate {
  const literals = new Set(patterns.filter((pattern) => !GLOB_SYNTAX_PATTERN.test(pattern)))
  const globs = patterns
    .filter((pattern) => !literals.has(pattern))
    .map((pattern) => ({ pattern, prefix: pattern.slice(0, pattern.search(GLOB_SYNTAX_PATTERN)) }))
  return (name) =>
    literals.has(name) || globs.some(({ pattern, prefix }) => name.startsWith(prefix) && matchesGlob(pattern, name))
}

/** The returned function takes a subject whose names are normalized. */
function compileMatch({ repo_ids, principal_ids, account_ids, models }: Budget['match']) {
  const compileOptional = (patterns: string[]): Predicate =>
    patterns.length > 0 ? compilePatterns(patterns) : () => true
  const matchesName = compileOptional(repo_ids)
  const matchesSlugOnly = compilePatterns(repo_ids.filter((pattern) => !pattern.includes('/')))
  const matchesNameAsSlug = compilePatterns(repo_ids.map((pattern) => pattern.replaceAll('/', '-')))
  const matchesPrincipal = compileOptional(principal_ids)
  const matchesAccount = compileOptional(account_ids)
  const matchesModel = compileOptional(models)
  return ({ repo, repoSlug, principalId, accountId, model }: MatchSubject): boolean =>
    (matchesName(repo ?? repoSlug) || (repo === null ? matchesNameAsSlug : matchesSlugOnly)(repoSlug)) &&
    matchesPrincipal(principalId) &&
    matchesAccount(accountId) &&
    (model === null || matchesModel(model))
}

/**
 * Returns a function that selects the `entries` whose `match` accepts a subject. Results are cached by the names that
 * some entry constrains, so that the cost of a request does not depend on the number of entries.
 */
export function createMatcher<Entry extends Pick<Budget, 'match'>>(
  entries: readonly Entry[],
): (subject: MatchSubject) => readonly Entry[] {
  const compiled = entries.map((entry) => ({ entry, matches: compileMatch(entry.match) }))
  const isConstrained = (field: keyof Budget['match']) => entries.some(({ match }) => match[field].length > 0)
  const [usesRepo, usesPrincipal, usesAccount, usesModel] = (
    ['repo_ids', 'principal_ids', 'account_ids', 'models'] as const
  ).map(isConstrained)
  const cache = new Map<string, Entry[]>()

  return ({ repo, repoSlug, principalId, accountId, model }) => {
    // The lengths keep the key unambiguous for any text.
    let cacheKey = usesRepo ? `${repo} ${repoSlug.length} ${repoSlug}` : ''
    if (usesPrincipal) cacheKey += ` ${principalId.length} ${principalId}`
    if (usesAccount) cacheKey += ` ${accountId}`
    if (usesModel && model !== null) cacheKey += ` ${model}`
    let matched = cache.get(cacheKey)
    if (matched) return matched
    const subject = {
      repo,
      repoSlug: normalizeName(repoSlug),
      principalId: normalizeName(principalId),
      accountId,
      model: model && normalizeName(model),
    }
    matched = compiled.filter(({ matches }) => matches(subject)).map(({ entry }) => entry)
    if (cache.size >= MAX_CACHED_SUBJECTS) cache.clear()
    cache.set(cacheKey, matched)
    return matched
  }
}
