import type { Env } from '../../ports.ts'
import type { Requirement } from '../../protocol/model.ts'
import { claudeCodeHarness } from '../harnesses/claude-code.ts'
import type { KeyGrant } from '../policy/decision.ts'
import { indexByPrincipal, indexByRequirement } from '../policy/lookup.ts'
import { createRepositoryFilter } from '../policy/match.ts'
import { filterPolicySet, listAllPolicies } from '../policy/policy-set.ts'
import { dropOutrankedPolicies } from '../policy/rank.ts'
import type { PolicyView, SnapshotState } from '../policy/schema.ts'
import type { RepoSettings, Settings } from '../settings/schema.ts'
import { getModelRequirement } from '../spawn/aliases.ts'
import { DIRECTOR_PRINCIPAL } from '../spawn/intent.ts'
import {
  resolveLegacyRoute,
  type SpawnHost,
  type SpawnIntent,
  type SpawnInvocationMode,
} from '../spawn/legacy-route.ts'
import { planSpawn } from '../spawn/plan.ts'
import type { SpawnRejection } from '../spawn/rejection.ts'
import type { EnforcementMode } from './mode.ts'
import { listModelRequests, listPrincipals, type ModelRequest } from './spawn-kinds.ts'

/** Above this row count, each principal is combined only with the models of the policies that can match it. */
const MAX_CROSS_PRODUCT_ROWS = 5000
const MAX_ROWS = 50_000

export interface Destination {
  model: string
  account_id: string
}

/** The effect of enforcement on one kind of Claude Code spawn. */
export type BlastRadiusRow = {
  principal: string
  face: SpawnInvocationMode
  /** The value of `--model`; empty for none. */
  asks: string
  /** The requirement passed to the resolver, after the legacy routing settings are applied. */
  requirement: Requirement
  /** The settings route this spawn directly, so the row applies only with `--provider gateway`. */
  only_with_provider_flag: boolean
  /** The policy or guardrail that decides. */
  policy_id: string | null
  before: Destination
} & (
  | { effect: 'move'; after: Destination; grant?: KeyGrant }
  /** The model is unchanged but becomes the only one allowed, for subagents too, regardless of the CLI's settings. */
  | { effect: 'pin'; after: Destination; grant?: KeyGrant }
  | ({ effect: 'refuse' } & Pick<SpawnRejection, 'outcome' | 'reason' | 'hint'>)
)

export interface BlastRadius {
  repo: string
  mode: Exclude<EnforcementMode, 'off'>
  revision: number
  /** 0 if there are no host policies. */
  host_revision: number
  /** `corrupt` if the repository's or the host's workspace is. */
  snapshot_state: SnapshotState
  counts: Record<BlastRadiusRow['effect'], number>
  /** False if the settings send no spawn of this repository through the gateway. */
  reaches_gateway: boolean
  /** False if there were too many principals and models to list every pair. */
  exhaustive: boolean
  /** The number of principals that have no row because `MAX_ROWS` was reached. */
  omitted_principals: number
  rows: BlastRadiusRow[]
}

export interface BlastRadiusInput {
  settings: Settings
  repo: RepoSettings
  snapshot: PolicyView
  /** The environment that spawns inherit. */
  env: Env
  /** Defaults to `canary`. With `enforced`, the direct spawns that would be refused also get a row. */
  mode?: BlastRadius['mode']
}

/** Computes the effect of enforcing `input.repo`, regardless of the current settings for enforcement. Pure. */
export function computeBlastRadius(input: BlastRadiusInput): BlastRadius {
  const steps = computeBlastRadiusIncrementally(input)
  for (;;) {
    const step = steps.next()
    if (step.done) return step.value
  }
}

/** Generator form of `computeBlastRadius`. Yields between rows, so that a server can interleave other requests. */
export function* computeBlastRadiusIncrementally(input: BlastRadiusInput): Generator<void, BlastRadius> {
  const { settings, repo, snapshot, env, mode = 'canary' } = input
  const host: SpawnHost = { settings, repo, canonical: repo.name, env }
  const set = filterPolicySet(snapshot.set, createRepositoryFilter(repo.name, repo.gateway_repo_class))
  const principals = listPrincipals(host, listAllPolicies(set))
  const allModelRequests = listModelRequests(host, listAllPolicies(set))
  const exhaustive = principals.length * allModelRequests.length * 2 <= MAX_CROSS_PRODUCT_ROWS
  const [getOwnPolicies, getHostPolicies] = [indexByPrincipal(set.policies), indexByPrincipal(set.host?.policies ?? [])]

  const rows: BlastRadiusRow[] = []
  let omitted_principals = principals.length
  let reaches_gateway = false
  for (const principal of principals) {
    if (rows.length >= MAX_ROWS) break
    omitted_principals -= 1
    const [ownPolicies, hostPolicies] = [getOwnPolicies(principal), getHostPolicies(principal)]
    const [filterOwn, filterHost] = [
      indexByRequirement(dropOutrankedPolicies(ownPolicies)),
      indexByRequirement(dropOutrankedPolicies(hostPolicies)),
    ]
    const getPolicyView = (requirement: Requirement): PolicyView => ({
      state: snapshot.state,
      set: {
        ...set,
        policies: filterOwn(requirement),
        host: set.host && { ...set.host, policies: filterHost(requirement) },
      },
    })
    const policies = [...ownPolicies, ...hostPolicies]
    const modelRequests = exhaustive ? allModelRequests : listModelRequests(host, policies)
    const computeRows = function* (invocationMode: SpawnInvocationMode) {
      for (const modelRequest of modelRequests) {
        const intent = buildIntent(principal, invocationMode, modelRequest)
        const isDirect = addRows(rows, { host, mode, getPolicyView }, intent, modelRequest.model)
        reaches_gateway ||= !isDirect
        yield
      }
    }
    const firstRowIndex = rows.length
    yield* computeRows(principal === DIRECTOR_PRINCIPAL ? 'director' : 'agentic')
    if (principal === DIRECTOR_PRINCIPAL) continue
    // The invocation mode affects a row only through `request_faces`.
    if (policies.some(({ match }) => match.request_faces.length > 0)) yield* computeRows('one-shot')
    else for (const row of rows.slice(firstRowIndex)) rows.push({ ...row, face: 'one-shot' })
  }

  const counts = { move: 0, refuse: 0, pin: 0 }
  for (const { effect } of rows) counts[effect] += 1
  return {
    repo: repo.name,
    mode,
    revision: set.revision,
    host_revision: set.host?.revision ?? 0,
    snapshot_state: set.host?.state === 'corrupt' ? 'corrupt' : snapshot.state,
    counts,
    reaches_gateway,
    exhaustive,
    omitted_principals,
    rows,
  }
}

const buildIntent = (
  principal: string,
  invocationMode: SpawnInvocationMode,
  { model, capability }: ModelRequest,
): SpawnIntent => ({
  argv: model ? ['claude', '--model', model] : ['claude'],
  harness: 'claude',
  invocationMode,
  principal,
  capability,
})

interface RowContext {
  host: SpawnHost
  mode: BlastRadius['mode']
  getPolicyView(requirement: Requirement): PolicyView
}

/** Appends the rows of `intent`. Returns true if the settings route it directly, not through the gateway. */
function addRows(rows: BlastRadiusRow[], context: RowContext, intent: SpawnIntent, requestedModel: string): boolean {
  const { host, mode, getPolicyView } = context
  const legacyResult = resolveLegacyRoute(intent, host)
  const isDirect = legacyResult.provider !== 'gateway'
  if (!isDirect || mode === 'enforced') {
    const { model, account_id } = legacyResult.route
    const requirement = getModelRequirement(model, intent.capability)
    const { enforced, policyId, result } = planSpawn(intent, host, getPolicyView(requirement), {
      mode,
      legacyResult,
      brief: true,
    })
    const row = {
      principal: intent.principal,
      face: intent.invocationMode,
      asks: requestedModel,
      requirement,
      only_with_provider_flag: intent.provider === 'gateway',
      policy_id: policyId,
      before: { model: claudeCodeHarness.expandModel(model, host.env, host.settings.model_aliases), account_id },
    }
    if (result.kind === 'bound') {
      const after = { model: result.model, account_id: result.decision.account_id }
      const effect = result.modelChanged || after.account_id !== account_id ? 'move' : 'pin'
      rows.push(Object.assign(row, { effect, after } as const, result.grant && { grant: result.grant }))
    } else if (enforced && result.kind === 'refused') {
      const { outcome, reason, hint } = result.refusal
      rows.push(Object.assign(row, { effect: 'refuse', outcome, reason, hint } as const))
    }
  }
  if (isDirect) addRows(rows, context, { ...intent, provider: 'gateway' }, requestedModel)
  return isDirect
}
