import type { CanaryStatus } from '../enforcement/canary-status.ts'
import { formatList } from '../policy/format.ts'
import type { RoutingPolicy } from '../policy/schema.ts'
import type { RepoSettings, Settings } from '../settings/schema.ts'
import { createFailedCheck, createPassedCheck, createWarningCheck, type DiagnosticCheck } from './check.ts'

const NAME = 'switches'

/** Checks the canary, `gateway_enforced_repos` and the gateway's governed repositories against each other. */
export function checkEnforcement(
  { problems, armed_repo: armedRepo, repos }: CanaryStatus,
  settings: Settings,
  policies: readonly RoutingPolicy[],
): DiagnosticCheck[] {
  if (problems.length > 0) return problems.map(({ message, cure }) => createFailedCheck(NAME, message, cure))
  const activeRepos = repos.filter(({ mode }) => mode !== 'off')
  const enforcedNames = repos.filter(({ mode }) => mode === 'enforced').map(({ repo }) => repo)
  const directNames = activeRepos
    .map(({ repo }) => repo)
    .filter((repo) => !reachesGateway(settings, settings.repos[repo]))
  const bypassIds = policies.filter(({ action }) => action.forbid_direct_bypass).map(({ id }) => id)
  const warnings = [
    directNames.length > 0 &&
      createWarningCheck(
        NAME,
        `policy is enforced for ${formatList(directNames)}, but no setting sends spawns there through the gateway`,
        'set gateway_fleet_ratchet_enabled, or run with --provider gateway',
      ),
    bypassIds.length > 0 &&
      enforcedNames.length === 0 &&
      createWarningCheck(
        NAME,
        `forbid_direct_bypass in ${formatList(bypassIds)} has no effect, because gateway_enforced_repos is empty`,
        'run `hfroute enforcement enable <owner/repo>`',
      ),
  ].filter((check) => check !== false)
  if (warnings.length > 0) return warnings

  const isGoverned = repos.some(({ armed, state }) => armed && state === 'governed')
  const details = [
    enforcedNames.length > 0 && `policy is enforced for ${formatList(enforcedNames)}`,
    armedRepo && `${armedRepo} is armed${isGoverned ? ', and the gateway governs it' : ''}`,
  ].filter(Boolean)
  return [createPassedCheck(NAME, details.join('; ') || 'the canary is disarmed, and no repository is enforced')]
}

const reachesGateway = (settings: Settings, repo?: RepoSettings): boolean =>
  settings.gateway_fleet_ratchet_enabled ||
  repo?.repo_provider === 'gateway' ||
  Object.values({ ...settings.role_providers, ...repo?.role_providers }).includes('gateway')
