import * as z from 'zod'
import { toDotPath } from 'zod/v4/core'
import { toCanonicalJson } from '../../protocol/canonical.ts'
import { compareStrings } from '../../protocol/text.ts'
import { hashPolicies } from '../policy/hash.ts'
import { type PolicySet, type RoutingPolicy, routingPolicySchema } from '../policy/schema.ts'

const SNAPSHOT_VERSION = 1

export const snapshotSchema = z.strictObject({
  schema_version: z.literal(SNAPSHOT_VERSION).default(SNAPSHOT_VERSION),
  revision: z.int().min(0).default(0),
  // Optional, because a user who edits the file cannot compute it and `repair --adopt` does not need it.
  content_hash: z.string().default(''),
  policies: z.array(routingPolicySchema),
})

export function createPolicySet(revision: number, policies: readonly RoutingPolicy[]): PolicySet {
  const sortedPolicies = policies.toSorted((left, right) => compareStrings(left.id, right.id))
  return { revision, policies: sortedPolicies, content_hash: hashPolicies(sortedPolicies) }
}

export const serializeSnapshot = ({ revision, policies, content_hash }: PolicySet): string =>
  toCanonicalJson({ schema_version: SNAPSHOT_VERSION, revision, policies, content_hash }, 2)

export type ParsedSnapshot = { kind: 'intact'; set: PolicySet } | { kind: 'damaged'; reason: string }

export function parseSnapshot(bytes: Uint8Array): ParsedSnapshot {
  let json: unknown
  try {
    json = JSON.parse(new TextDecoder().decode(bytes))
  } catch {
    return { kind: 'damaged', reason: 'is not JSON' }
  }
  const { data, error } = snapshotSchema.safeParse(json)
  if (!data) {
    const [issue] = error.issues
    return {
      kind: 'damaged',
      reason: `is invalid at ${toDotPath(issue?.path ?? []) || 'the top level'}: ${issue?.message}`,
    }
  }
  const set = createPolicySet(data.revision, data.policies)
  if (set.content_hash !== data.content_hash) return { kind: 'damaged', reason: 'does not match its content_hash' }
  return { kind: 'intact', set }
}
