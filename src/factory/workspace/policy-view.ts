import type { Disk } from '../../ports.ts'
import { hashPolicies } from '../policy/hash.ts'
import type { PolicyView } from '../policy/schema.ts'
import { HOST_WORKSPACE } from './paths.ts'
import { createSnapshotReader, type Snapshot } from './read.ts'
import { listRepositoryPolicies } from './stored-set.ts'

/** Reads the current snapshot of the workspace `repo`, a canonical name or `HOST_WORKSPACE`. */
export type SnapshotSource = (repo: string) => Promise<Snapshot>

export function createSnapshotSource(disk: Disk, dataRoot: string): SnapshotSource {
  const readers = new Map<string, () => Promise<Snapshot>>()
  return (repo) => readers.getOrInsertComputed(repo, () => createSnapshotReader(disk, dataRoot, repo))()
}

/**
 * Reads the policies of `repo` and of the host as they were at one instant. Two independent reads could miss a guardrail
 * that is added to one workspace and then removed from the other.
 */
export async function readPolicyView(readSnapshot: SnapshotSource, repo: string): Promise<PolicyView> {
  for (let snapshot = await readSnapshot(repo); ; ) {
    const host = await readSnapshot(HOST_WORKSPACE)
    // An absent host workspace was also absent when `snapshot` was read.
    const latest = host.state === 'absent' ? snapshot : await readSnapshot(repo)
    if (latest.state === snapshot.state && latest.set.revision === snapshot.set.revision)
      return addApplicableHostPolicies(latest, host, repo)
    snapshot = latest
  }
}

/** Like `addHostPolicies`, without those that name only other repositories, which a spawn should not pay to parse. */
function addApplicableHostPolicies({ state, set }: PolicyView, host: PolicyView, repo: string): PolicyView {
  const { revision, content_hash } = host.set
  if (host.state !== 'corrupt' && content_hash === hashPolicies([])) return { state, set }
  const policies = listRepositoryPolicies(host.set, repo)
  return { state, set: { ...set, host: { revision, policies, content_hash, state: host.state } } }
}
