import { getCanaryRepository, getEnforcementMode } from '../enforcement/mode.ts'
import { findAgentName } from '../harnesses/registry.ts'
import { isCoveredByRatchet, type SpawnHost, type SpawnIntent } from './legacy-route.ts'
import type { SpawnPlan } from './plan.ts'

/** Returns a warning if the settings suggest that the spawn should be enforced but `plan` is not, or null. */
export function getUnenforcedWarning({ argv, harness }: SpawnIntent, host: SpawnHost, plan: SpawnPlan): string | null {
  const { settings, repo, canonical } = host
  const canaryRepo = getCanaryRepository(settings)
  const canarySetting = settings.gateway_enforcement_canary_repo.trim()
  if (canarySetting && !(canaryRepo && canaryRepo in settings.repos))
    return 'gateway_enforcement_canary_repo is not a listed owner/repo, so it arms nothing'
  const mode = getEnforcementMode(settings, repo.name)
  if (mode === 'off' || plan.enforced) return null
  if (!canonical && mode === 'canary') return `a spawn named by its slug is outside the canary; name it ${repo.name}`
  if (plan.legacy.mechanism !== 'default' || harness) return null
  const wrappedAgent = findAgentName(argv)
  return wrappedAgent && isCoveredByRatchet({ argv, harness: wrappedAgent }, host)
    ? `gateway_fleet_ratchet_enabled does not apply to ${wrappedAgent} behind a wrapper, so this spawn is not enforced; add --harness ${wrappedAgent}`
    : null
}
