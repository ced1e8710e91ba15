import type { Env, Ports } from '../../ports.ts'
import { toRepositorySlug } from '../../protocol/repo.ts'
import { redactText } from '../../protocol/secrets.ts'
import type { GovernedReposView } from '../../protocol/views.ts'
import { createGatewayClient, type GatewayResponse } from '../gateway-client.ts'
import { readSettings, type Settings } from '../settings/settings.ts'
import { type EnforcementMode, getCanaryRepository, getEnforcementMode, matchesRepository } from './mode.ts'

const GATEWAY_TIMEOUT_MS = 2000

/** `invalid`: not `owner/repo`. `unknown-repo`: not listed in the settings. Neither enforces anything. */
export type CanaryState = 'disarmed' | 'armed' | 'invalid' | 'unknown-repo'

/**
 * `off`: no enforcement. `armed`, `enforced`: enforced by the factory only, through the canary or the list.
 * `governed`: enforced by the factory and the gateway. `half-rolled-back`: enforced by the gateway only, which rejects every gateway spawn of the repository.
 */
export type EnforcementState = 'off' | 'armed' | 'enforced' | 'governed' | 'half-rolled-back'

export interface RepositoryEnforcement {
  repo: string
  /** The canary setting names this repository. */
  armed: boolean
  mode: EnforcementMode
  /** The first entry of `gateway_enforced_repos` that matches, if any. */
  enforced_by: string | null
  /** Null if the gateway is unavailable; `state` then depends on `mode` only. */
  governed: boolean | null
  state: EnforcementState
}

export interface CanaryProblem {
  code: 'dial-arms-nothing' | 'entry-enforces-nothing' | 'half-rolled-back'
  message: string
  cure: string
}

export interface CanaryStatus {
  /** The value of `gateway_enforcement_canary_repo`, redacted. */
  dial: string
  state: CanaryState
  /** The canary's repository, if any. */
  armed_repo: string | null
  /** The value of `gateway_enforced_repos`. */
  enforced_repos: string[]
  shadow_enabled: boolean
  gateway: { source_state: GatewayResponse<unknown>['source_state']; governed_repos: string[] | null }
  repos: RepositoryEnforcement[]
  problems: CanaryProblem[]
}

export async function getCanaryStatus(config: {
  dataRoot: string
  env: Env
  ports: Pick<Ports, 'disk' | 'network' | 'clock'>
}): Promise<CanaryStatus> {
  const settings = await readSettings(config.ports.disk, config.dataRoot)
  const gateway = createGatewayClient({ ...config, baseUrl: settings.gateway_base_url })
  return computeCanaryStatus(settings, await gateway.getGovernedRepositories(GATEWAY_TIMEOUT_MS))
}

/** Compares the two switches in `settings` with the gateway's governed repositories in `response`. */
export function computeCanaryStatus(settings: Settings, response: GatewayResponse<GovernedReposView>): CanaryStatus {
  const canarySetting = redactText(settings.gateway_enforcement_canary_repo)
  const state = getCanaryState(settings)
  const armed_repo = state === 'armed' ? getCanaryRepository(settings) : null
  const governed_repos =
    response.source_state === 'available' ? response.data.repos.map((repo) => toRepositorySlug(String(repo))) : null

  const repos = Object.values(settings.repos).map(({ name, slug }): RepositoryEnforcement => {
    const armed = name === armed_repo
    const governed = governed_repos?.includes(slug) ?? null
    const mode = getEnforcementMode(settings, name)
    const enforced_by = settings.gateway_enforced_repos.find((pattern) => matchesRepository(pattern, name)) ?? null
    const factoryState = mode === 'canary' ? 'armed' : mode
    const state = governed ? (mode === 'off' ? 'half-rolled-back' : 'governed') : factoryState
    return { repo: name, armed, mode, enforced_by, governed, state }
  })
  const problems = repos
    .filter((repo) => repo.state === 'half-rolled-back')
    .map(({ repo }) => createPartialRollbackProblem(repo))
  if (state === 'invalid' || state === 'unknown-repo')
    problems.unshift({
      code: 'dial-arms-nothing',
      message: `gateway_enforcement_canary_repo is "${canarySetting}", which is not ${state === 'invalid' ? 'owner/repo' : 'a listed repository'}, so it arms nothing`,
      cure: 'run `hfroute canary arm <owner/repo>` or `hfroute canary disarm`',
    })
  const enforced_repos = settings.gateway_enforced_repos.map(redactText)
  for (const pattern of enforced_repos.filter((entry) => !repos.some(({ repo }) => matchesRepository(entry, repo))))
    problems.push({
      code: 'entry-enforces-nothing',
      message: `gateway_enforced_repos has "${pattern}", which matches no listed repository, so it enforces nothing`,
      cure: `add the repository with \`hfroute init\`, or run \`hfroute enforcement disable '${pattern}'\``,
    })
  const gateway = { source_state: response.source_state, governed_repos }
  return {
    dial: canarySetting,
    state,
    armed_repo,
    enforced_repos,
    shadow_enabled: settings.gateway_route_shadow_enabled,
    gateway,
    repos,
    problems,
  }
}

function getCanaryState(settings: Settings): CanaryState {
  if (settings.gateway_enforcement_canary_repo.trim() === '') return 'disarmed'
  const armed = getCanaryRepository(settings)
  if (armed === null) return 'invalid'
  return armed in settings.repos ? 'armed' : 'unknown-repo'
}

const createPartialRollbackProblem = (repo: string): CanaryProblem => ({
  code: 'half-rolled-back',
  message: `${repo} is half rolled back: the gateway governs it but the factory does not enforce it, so its gateway spawns are refused`,
  cure: `take it out of GATEWAY_GOVERNED_REPOS and restart the gateway, or run \`hfroute canary arm ${repo}\``,
})
