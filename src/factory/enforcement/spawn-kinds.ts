import { normalizeName } from '../../protocol/text.ts'
import { ROLES } from '../../protocol/worker.ts'
import type { RoutingPolicy } from '../policy/schema.ts'
import type { Capability } from '../spawn/aliases.ts'
import { DEFAULT_PRINCIPAL, DIRECTOR_PRINCIPAL } from '../spawn/intent.ts'
import type { SpawnHost } from '../spawn/legacy-route.ts'

export interface ModelRequest {
  model: string
  capability?: Capability
}

export function listPrincipals({ settings, repo }: SpawnHost, policies: readonly RoutingPolicy[]): string[] {
  const configuredPrincipals = Object.keys({ ...settings.role_providers, ...repo.role_providers })
  const policyPrincipals = policies.flatMap(({ match }) => match.principal_ids.map(normalizeName))
  return [
    ...new Set([...ROLES, DEFAULT_PRINCIPAL, DIRECTOR_PRINCIPAL, ...configuredPrincipals, ...policyPrincipals]),
  ].filter(Boolean)
}

/**
 * Lists both capabilities, every alias (which covers both families), every alias target and every model in `policies`.
 */
export function listModelRequests({ settings, repo }: SpawnHost, policies: readonly RoutingPolicy[]): ModelRequest[] {
  const namedModels = policies
    .flatMap(({ match, action }) => [
      ...match.model_requirements,
      ...action.requirement_map.map((map) => map.requirement),
    ])
    .filter(({ kind }) => kind === 'concrete_model')
  const { model_aliases: aliases, credit_failover_model: failover } = settings
  const models = [
    ...Object.keys(aliases),
    ...Object.values(aliases),
    failover,
    repo.repo_model,
    ...namedModels.map(({ value }) => value),
  ]
  const distinct = new Map(models.filter(normalizeName).map((value) => [normalizeName(value), value]))
  return [
    { model: '' },
    { model: '', capability: 'high-reasoning' },
    ...[...distinct.values()].map((model) => ({ model })),
  ]
}
