import { findSecret, redactValue } from '../../protocol/secrets.ts'
import type { PolicySet, RoutingPolicy } from '../policy/schema.ts'
import { type PolicyIssue, validatePolicies } from '../policy/validate.ts'

type Policies = readonly RoutingPolicy[]

// A workspace returns the same array until its file changes, so polling always hits these caches.
const issueCache = new WeakMap<Policies, PolicyIssue[]>()
const secretCache = new WeakMap<Policies, boolean>()

export const getPolicyIssues = ({ policies }: PolicySet): PolicyIssue[] =>
  issueCache.getOrInsertComputed(policies, validatePolicies)

const containsSecret = (policies: Policies): boolean =>
  secretCache.getOrInsertComputed(policies, () => findSecret(policies) !== null)

/** Redacts `body` if `set` contains a secret. Reads are unauthenticated, and a manually edited set may contain one. */
export const redactResponse = <Body>({ policies, host }: PolicySet, body: Body): Body =>
  containsSecret(policies) || (host && containsSecret(host.policies)) ? redactValue(body) : body
