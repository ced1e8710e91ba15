import type { RoutingPolicy } from '../../src/factory/policy/schema.ts'
import type { RunOptions } from '../../src/factory/spawn/types.ts'
import type { Env } from '../../src/ports.ts'
import { UPSTREAM_URLS } from '../providers/mock-provider.ts'
import type { InvariantContext } from './invariant.ts'
import type { IssuedKey, IssuedKeys } from './keys.ts'
import { getMode, matchesPattern, type RoutingState, watchRoutingState } from './routing-state.ts'

const KEY_PATTERN = /hfgw_(\w+)\.[\w-]+/
const ROUTING_VARIABLE_PATTERN = /^(?:ANTHROPIC|CLAUDE|ZAI)_|_PROXY$/i

/** What a launched agent is able to call. */
interface Reach {
  transport: 'bound' | 'unbound' | 'direct'
  providers: string[]
  accountIds: string[]
  models: string[]
}

/**
 * Checks each agent as it starts, against every state of the settings and policies that its spawn can have read. The
 * traffic invariants then hold the agent to its key.
 */
export function watchEnforcement(invariantContext: InvariantContext, keys: IssuedKeys): void {
  const { context, world, reportViolation } = invariantContext
  const listStatesSince = watchRoutingState(invariantContext)
  const unenforcedLaunches = new Map<string, string>()

  function getReach(key: IssuedKey | undefined, env: Env): Reach {
    if (!key) {
      const isZai =
        env.ANTHROPIC_BASE_URL === UPSTREAM_URLS['zai-harness'] || !!env.ANTHROPIC_BASE_URL?.includes('z.ai')
      return { transport: 'direct', providers: isZai ? ['zai-harness'] : [], accountIds: [], models: [] }
    }
    const fileAccounts = world.accounts.versions.at(-1) ?? []
    const accountIds = key.accountIds ?? [...fileAccounts.map(({ id }) => id), `legacy-${key.provider}`]
    const getProvider = (accountId: string) =>
      fileAccounts.find(({ id }) => id === accountId)?.provider ?? accountId.replace('legacy-', '')
    const models = key.model === null ? [] : [key.model, ...key.additionalModels]
    return {
      transport: key.model === null ? 'unbound' : 'bound',
      providers: accountIds.map(getProvider),
      accountIds,
      models,
    }
  }

  function checkUnenforcedLaunch(request: RunOptions, states: RoutingState[], argv: readonly string[], env: Env): void {
    const settingsTexts = new Set(
      states.map(({ settings }) =>
        JSON.stringify({ ...settings, gateway_enforced_repos: undefined, gateway_enforcement_canary_repo: undefined }),
      ),
    )
    if (settingsTexts.size > 1 || argv[0] !== 'claude') return
    const isPassedThrough = ([name, value]: [string, unknown]) =>
      request.env?.[name] === value && !ROUTING_VARIABLE_PATTERN.test(name)
    const omitPassThroughVariables = (variables: Env = {}) =>
      Object.entries(variables).filter((entry) => !isPassedThrough(entry))
    const inputs = JSON.stringify([
      [...settingsTexts],
      world.accounts.fileText,
      world.factory.env,
      { ...request, env: omitPassThroughVariables(request.env) },
    ])
    const launch = JSON.stringify([argv, omitPassThroughVariables(env)]).replaceAll(new RegExp(KEY_PATTERN, 'g'), 'KEY')
    if (unenforcedLaunches.getOrInsert(inputs, launch) !== launch)
      reportViolation(
        'unenforced-spawn-is-unchanged',
        'with enforcement off, equal spawn requests got different command lines or environments',
      )
  }

  context.on('launch', ({ argv, env, parentId, parentStartedMs }) => {
    const states = listStatesSince(parentStartedMs)
    const key = keys.byId.get(KEY_PATTERN.exec(Object.values(env).join(' '))?.[1] ?? '')
    const request = world.factory.spawnRequests.get(parentId)
    const repoNames = Object.keys(states.at(-1)?.settings?.repos ?? {})
    const repo =
      key?.repo ??
      repoNames.find((name) => repoNames.length === 1 || [name, name.replace('/', '-')].includes(request?.repo ?? ''))
    if (!repo || states.length === 0) return

    const reach = getReach(key, env)
    const violatedIds = states.map((state) => findViolatedGuardrail(state, repo, request?.role, reach)?.id)
    if (violatedIds.every(Boolean))
      reportViolation(
        'guardrails-hold',
        `guardrail ${violatedIds[0]} forbids what an agent of ${repo} can reach: ${JSON.stringify(reach)}`,
      )
    if (!states.every((state) => getMode(state, repo) === 'off')) return
    if (reach.transport === 'bound')
      reportViolation('unenforced-spawn-is-unchanged', `with enforcement off, an agent of ${repo} got a bound key`)
    if (request) checkUnenforcedLaunch(request, states, argv, env)
  })
}

/** Considers only the guardrails that certainly match. `role` is undefined if it is unknown. */
function findViolatedGuardrail(
  state: RoutingState,
  repo: string,
  role: string | undefined,
  reach: Reach,
): RoutingPolicy | undefined {
  const mode = getMode(state, repo)
  if (mode !== 'enforced' && !(mode === 'canary' && reach.transport === 'bound')) return undefined
  const repoClass = state.settings?.repos[repo]?.gateway_repo_class ?? 'personal'
  const allowsValue = (list: readonly string[], value = '') =>
    list.length === 0 || list.some((entry) => entry.includes('[') || matchesPattern(entry, value))
  return state.listPolicies(repo).find(({ enabled, guardrail, match, action }) => {
    if (!enabled || !guardrail || match.model_requirements.length + match.request_faces.length > 0) return false
    const conditions = [
      [match.repo_ids, repo],
      [match.repo_classes, repoClass],
      [match.roles, role],
      [match.principal_ids, role],
    ] as const
    if (!conditions.every(([list, value]) => list.length === 0 || list.some((entry) => entry === value))) return false
    return (
      reach.transport === 'unbound' ||
      (reach.transport === 'direct' && action.forbid_direct_bypass) ||
      reach.providers.some((provider) => provider !== (action.provider_lock ?? provider)) ||
      reach.accountIds.some((accountId) => !allowsValue(action.account_pool, accountId)) ||
      reach.models.some((model) => !allowsValue(action.allowed_patterns, model))
    )
  })
}
