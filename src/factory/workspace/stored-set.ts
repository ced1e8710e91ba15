import type { PolicySet, RoutingPolicy } from '../policy/schema.ts'

// `serializeSnapshot` indents each policy by four spaces, and a JSON string cannot contain a newline.
const POLICY_START = '\n    {'
const POLICY_END = '\n    }'
const EMPTY_REPO_IDS = '"repo_ids": []'

const snapshotBytesBySet = new WeakMap<PolicySet, Buffer>()
const repositoryPoliciesBySet = new WeakMap<PolicySet, Map<string, RoutingPolicy[]>>()

/** Returns the set in `bytes`, which must be the output of `serializeSnapshot`. `policies` is parsed on first use. */
export function createStoredSet(bytes: Buffer, revision: number, content_hash: string): PolicySet {
  let policies: RoutingPolicy[] | undefined
  const set: PolicySet = {
    revision,
    get policies() {
      policies ??= JSON.parse(bytes.toString()).policies as RoutingPolicy[]
      return policies
    },
    content_hash,
  }
  snapshotBytesBySet.set(set, bytes)
  return set
}

/** Returns the policies of `set` that name the canonical `repo`, or no repository. Of a stored set, few others are parsed. */
export const listRepositoryPolicies = (set: PolicySet, repo: string): RoutingPolicy[] =>
  repositoryPoliciesBySet.getOrInsert(set, new Map()).getOrInsertComputed(repo, () => {
    const bytes = snapshotBytesBySet.get(set)
    const candidates = bytes ? parsePoliciesContaining(bytes, [EMPTY_REPO_IDS, JSON.stringify(repo)]) : set.policies
    return candidates.filter(({ match }) => match.repo_ids.length === 0 || match.repo_ids.includes(repo))
  })

/** Parses, in file order, each policy in `bytes` that contains one of `texts`. */
function parsePoliciesContaining(bytes: Buffer, texts: string[]): RoutingPolicy[] {
  const ranges = new Map<number, number>()
  for (const text of texts)
    for (let offset = bytes.indexOf(text); offset >= 0; offset = bytes.indexOf(text, offset + 1))
      ranges.set(bytes.lastIndexOf(POLICY_START, offset), bytes.indexOf(POLICY_END, offset) + POLICY_END.length)
  return [...ranges]
    .sort(([left], [right]) => left - right)
    .map(([start, end]) => JSON.parse(bytes.toString('utf8', start, end)))
}
