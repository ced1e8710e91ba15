import { CAPABILITIES, FAMILIES, getRequirementKey, type Requirement } from '../../protocol/model.ts'
import { normalizeName } from '../../protocol/text.ts'
import { ROLES } from '../../protocol/worker.ts'
import { buildRouteContext, type RouteScope } from './context.ts'
import { formatRouteLimits } from './format.ts'
import { indexByPrincipal } from './lookup.ts'
import { createRepositoryFilter } from './match.ts'
import { MATRIX_INVOCATION_MODES } from './matrix.ts'
import { filterPolicySet, listAllPolicies } from './policy-set.ts'
import { dropOutrankedPolicies } from './rank.ts'
import { resolveRoute } from './resolve.ts'
import { type RouteSummary, summarizeRoute } from './route-summary.ts'
import type { PolicySet, RoutingPolicy } from './schema.ts'

/**
 * Cost is the number of policies examined, plus `RESOLVE_COST` per resolver call. This limit takes well under a second.
 */
export const MAX_COST = 15_000_000
const RESOLVE_COST = 200

export interface RouteChange {
  principal: string
  request_face: string
  requirement: Requirement
  before: RouteSummary
  after: RouteSummary
}

export interface PolicyEdit {
  before: PolicySet
  after: PolicySet
  /** The old and the new form of each policy that differs. */
  touched: RoutingPolicy[]
}

export interface RouteChanges {
  moves: RouteChange[]
  /** False if there were too many principals and models to list every change in `moves`. */
  exhaustive: boolean
}

/** Representatives of the principals and models that no policy names. */
interface Samples {
  principal: string
  models: string[]
}

/**
 * Lists the routes that `edit` changes. Unlike the matrix, it also evaluates every principal and model named in a
 * policy, and `samples`.
 */
export function diffRoutes(scope: RouteScope, edit: PolicyEdit, samples: Samples): RouteChanges {
  const results = diffRoutesByPrincipal(scope, edit, samples).toArray()
  return { moves: results.flatMap(({ moves }) => moves), exhaustive: results.every(({ exhaustive }) => exhaustive) }
}

/**
 * Yields the result of `diffRoutes` for one principal at a time.
 *
 * @param cache Shares the results that depend only on host policies, between repositories with the same accounts.
 */
export function* diffRoutesByPrincipal(
  scope: RouteScope,
  edit: PolicyEdit,
  samples: Samples,
  { maxCost = MAX_COST, cache }: { maxCost?: number; cache?: Map<string, RouteChanges> } = {},
): Generator<RouteChanges> {
  const canMatchRepository = createRepositoryFilter(scope.repo, scope.repoClass)
  const touched = edit.touched.filter(canMatchRepository)
  const sets = [edit.before, edit.after].map((set) => filterPolicySet(set, canMatchRepository))
  const policyPrincipals = [...touched, ...sets.flatMap(listAllPolicies)].flatMap(({ match }) =>
    match.principal_ids.map(normalizeName),
  )
  const getTouchedPolicies = indexByPrincipal(touched)
  const setFilters = sets.map((set) => {
    const [getOwn, getHost] = [indexByPrincipal(set.policies), indexByPrincipal(set.host?.policies ?? [])]
    return (principal: string): PolicySet => ({
      ...set,
      policies: getOwn(principal),
      host: set.host && { ...set.host, policies: getHost(principal) },
    })
  })
  const budget = { remainingCost: maxCost, maxCost }
  for (const principal of new Set([...ROLES, samples.principal, ...policyPrincipals])) {
    const principalTouched = getTouchedPolicies(principal)
    if (principalTouched.length === 0) continue
    if (budget.remainingCost < 0) return yield { moves: [], exhaustive: false }
    const [before, after] = setFilters.map((filterSet) => filterSet(principal)) as [PolicySet, PolicySet]
    const computeChanges = () =>
      diffPrincipalRoutes(scope, principal, { before, after, touched: principalTouched }, samples, budget)
    const isShareable = cache && before.policies.length + after.policies.length === 0
    const getCacheKey = () =>
      JSON.stringify([principal, ...[before, after].map((set) => set.host?.policies.map(({ id }) => id))])
    yield isShareable ? cache.getOrInsertComputed(getCacheKey(), computeChanges) : computeChanges()
  }
}

/** Every policy in `edit` can match `principal`. It subtracts the work done from `budget.remainingCost`. */
function diffPrincipalRoutes(
  scope: RouteScope,
  principal: string,
  edit: PolicyEdit,
  samples: Samples,
  budget: { remainingCost: number; maxCost: number },
): RouteChanges {
  const moves: RouteChange[] = []
  const allPolicies = [edit.before, edit.after].flatMap(listAllPolicies)
  const sets = [edit.before, edit.after].map((set) => ({
    ...set,
    policies: dropOutrankedPolicies(set.policies),
    host: set.host && { ...set.host, policies: dropOutrankedPolicies(set.host.policies) },
  }))
  const routeCost = 2 * RESOLVE_COST + sets.flatMap(listAllPolicies).length
  budget.remainingCost -= allPolicies.length
  // A limit for each principal, so that one with many models cannot consume the whole budget.
  const minRemainingCost = budget.remainingCost - budget.maxCost / 10
  for (const requirement of listRequirements(edit.touched, allPolicies, samples.models)) {
    if (budget.remainingCost < minRemainingCost) return { moves, exhaustive: false }
    for (const invocationMode of MATRIX_INVOCATION_MODES) {
      const context = buildRouteContext(scope, { principalId: principal, invocationMode, requirement })
      const [before, after] = sets.map((set) =>
        summarizeRoute(resolveRoute(context, { set, state: 'ok' }, { expandModel: scope.expandModel, brief: true })),
      ) as [RouteSummary, RouteSummary]
      budget.remainingCost -= routeCost
      if (!areRoutesEqual(before, after))
        moves.push({ principal, request_face: invocationMode, requirement, before, after })
    }
  }
  return { moves, exhaustive: true }
}

const areRoutesEqual = (left: RouteSummary, right: RouteSummary): boolean =>
  left.state === right.state &&
  left.account_id === right.account_id &&
  left.effective_model === right.effective_model &&
  formatRouteLimits(left) === formatRouteLimits(right)

/** Lists every requirement that the `touched` policies can match, the common ones first. */
function listRequirements(
  touched: RoutingPolicy[],
  allPolicies: RoutingPolicy[],
  models: string[],
): Iterable<Requirement> {
  const requirements: Requirement[] = touched.every(({ match }) => match.model_requirements.length > 0)
    ? touched.flatMap(({ match }) => match.model_requirements)
    : [
        ...CAPABILITIES.map((value) => ({ kind: 'capability' as const, value })),
        ...FAMILIES.map((value) => ({ kind: 'literal_family' as const, value })),
        ...models.map((value) => ({ kind: 'concrete_model' as const, value })),
        ...[...touched, ...allPolicies].flatMap(({ match, action }) => [
          ...match.model_requirements,
          ...action.requirement_map.map(({ requirement }) => requirement),
        ]),
      ]
  return new Map(requirements.map((requirement) => [getRequirementKey(requirement), requirement])).values()
}
