import type { ApiName } from '../../protocol/api.ts'
import type { Requirement } from '../../protocol/model.ts'
import { parseCanonicalRepository, type RepoClass, toRuntimeSlug } from '../../protocol/repo.ts'
import { getRoleForPrincipal, type InvocationMode } from '../../protocol/worker.ts'
import { servesAnyApi } from './accounts.ts'
import type { Account, LegacyRoute, RepoIdentity, RouteContext } from './schema.ts'

/** Routing inputs shared by all spawns of one repository. */
export interface RouteScope {
  repo: string
  repoClass: RepoClass
  accounts: Account[]
  expandModel?: ModelExpander
}

/** Returns the concrete id of `model`, which may be an alias, or `''` for the agent's default model. */
export type ModelExpander = (model: string) => string

export interface RouteQuery {
  principalId: string
  invocationMode: InvocationMode
  requirement: Requirement
  legacyRoute?: LegacyRoute | null
  /** The APIs that the agent can call. */
  apis?: readonly ApiName[]
}

export function parseRepositoryIdentity(text: string): RepoIdentity {
  const canonical = parseCanonicalRepository(text)
  return { version: canonical ? 'canonical' : 'legacy-lossy', canonical, runtime_slug: toRuntimeSlug(text) }
}

export const buildRouteContext = (scope: RouteScope, query: RouteQuery): RouteContext => ({
  repo: parseRepositoryIdentity(scope.repo),
  repo_class: scope.repoClass,
  principal_id: query.principalId,
  worker_role: getRoleForPrincipal(query.principalId),
  model_requirement: query.requirement,
  request_face: query.invocationMode,
  accounts: scope.accounts,
  legacy_route: query.legacyRoute ?? null,
  // Omitted if it excludes no account, so that the decision id of a setup without other APIs does not depend on it.
  ...(query.apis && scope.accounts.some((account) => !servesAnyApi(account, query.apis)) && { apis: [...query.apis] }),
})
