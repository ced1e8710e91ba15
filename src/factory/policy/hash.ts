import { computeTaggedHash, toCanonicalJson } from '../../protocol/canonical.ts'
import type { RoutingPolicy } from './schema.ts'

/** Returns the content hash of `policies`, independent of their order. */
export const hashPolicies = (policies: readonly RoutingPolicy[]): string =>
  computeTaggedHash(
    policies
      .map((policy) => toCanonicalJson(policy))
      .sort()
      .join('\n'),
  )
