import { runTimeSliced } from '../../io/time.ts'
import { type BlastRadius, computeBlastRadiusIncrementally } from '../enforcement/blast-radius.ts'
import type { RepoSettings, Settings } from '../settings/settings.ts'
import { readPolicyView } from '../workspace/policy-view.ts'
import { redactResponse } from './policy-set-cache.ts'
import type { FactoryContext } from './request.ts'

/**
 * Returns a getter for the blast radius of `repo` as JSON. Computing it takes up to a second for a large policy set, so
 * it is cached until the policies or `settings` change.
 */
export function createBlastRadiusCache({ env, ports, readSnapshot }: FactoryContext, mode: BlastRadius['mode']) {
  const cacheByRepository = new Map<string, { key: string; json: Promise<string> }>()

  return async (settings: Settings, repo: RepoSettings): Promise<string> => {
    const snapshot = await readPolicyView(readSnapshot, repo.name)
    const { state, set } = snapshot
    // The result does not depend on the two switches. Excluding them from `key` keeps the cache valid after a change.
    const key = JSON.stringify([
      [state, set.revision, set.content_hash],
      [set.host?.state, set.host?.revision, set.host?.content_hash],
      { ...settings, gateway_enforcement_canary_repo: '', gateway_enforced_repos: [] },
    ])
    const cached = cacheByRepository.get(repo.name)
    if (cached?.key === key) return cached.json
    const steps = computeBlastRadiusIncrementally({ settings, repo, snapshot, env, mode })
    const json = runTimeSliced(ports.clock, steps).then((response) => JSON.stringify(redactResponse(set, response)))
    cacheByRepository.set(repo.name, { key, json })
    return json
  }
}
