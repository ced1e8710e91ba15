import { isGlob, matchesGlob } from '../../protocol/glob.ts'
import { parseCanonicalRepository } from '../../protocol/repo.ts'
import type { Settings } from '../settings/schema.ts'

/**
 * `canary`: policy binds the repository's gateway spawns that name it as `owner/repo`. `enforced`: it binds all of its
 * gateway spawns, and guardrails and `forbid_direct_bypass` also apply to its direct spawns.
 */
export type EnforcementMode = 'off' | 'canary' | 'enforced'

export type EnforcementSettings = Pick<Settings, 'gateway_enforcement_canary_repo' | 'gateway_enforced_repos'>

/** Returns the repository in `gateway_enforcement_canary_repo`, or null if the value is not `owner/repo`. */
export const getCanaryRepository = (settings: EnforcementSettings): string | null =>
  parseCanonicalRepository(settings.gateway_enforcement_canary_repo)

/** Whether `pattern`, a name or glob, selects the canonical `repo`. Parsing a name removes its `.git` suffix. */
export const matchesRepository = (pattern: string, repo: string): boolean =>
  isGlob(pattern) ? matchesGlob(pattern, repo) : pattern === repo || `${pattern}.git` === repo

/** Returns the mode of the canonical repository `repo`. The list takes precedence over the canary. */
export function getEnforcementMode(settings: EnforcementSettings, repo: string): EnforcementMode {
  if (settings.gateway_enforced_repos.some((pattern) => matchesRepository(pattern, repo))) return 'enforced'
  return getCanaryRepository(settings) === repo ? 'canary' : 'off'
}
