import type { PolicySet, PolicyView, RoutingPolicy } from './schema.ts'

/** Returns the view that routes a repository's spawns: its own policies, and the `host` policies if there are any. */
export function addHostPolicies({ state, set }: PolicyView, host: PolicyView): PolicyView {
  if (host.state !== 'corrupt' && host.set.policies.length === 0) return { state, set }
  return { state, set: { ...set, host: { ...host.set, state: host.state } } }
}

export const listAllPolicies = ({ policies, host }: PolicySet): readonly RoutingPolicy[] =>
  host ? [...policies, ...host.policies] : policies

/** Keeps the policies of both scopes that satisfy `predicate`. The revisions and hashes are unchanged. */
export const filterPolicySet = (set: PolicySet, predicate: (policy: RoutingPolicy) => boolean): PolicySet => ({
  ...set,
  policies: set.policies.filter(predicate),
  host: set.host && { ...set.host, policies: set.host.policies.filter(predicate) },
})
