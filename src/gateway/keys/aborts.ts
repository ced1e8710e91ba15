import type { Clock } from '../../ports.ts'
import type { Receipt } from '../../protocol/mint.ts'
import { decodeUlidTimeMs } from '../../protocol/tokens.ts'
import type { OperatorStore } from '../operator/types.ts'
import type { Lease, LeaseFinder } from './store.ts'

/** By this time the revoke that follows an abort has committed or failed, and every earlier lookup has ended. */
const RETENTION_MS = 60_000
const AUDIT_PAGE_SIZE = 500
const MAX_AUDIT_PAGES = 20
/** Allows for the clocks of the replica that minted a key and the one that aborted it. */
const MAX_CLOCK_SKEW_MS = 3_600_000

export type KeyAborts = ReturnType<typeof createKeyAborts>

/** Applies the `abort` entries of the audit log, whichever replica wrote them. */
export function createKeyAborts(clock: Clock, operatorState: OperatorStore) {
  let resetRequests = (_keyId: string) => {}
  /** Oldest first. */
  const recentAborts = new Map<string, { abortedBy: Receipt['aborted_by']; seenAtMs: number }>()

  operatorState.subscribe(({ kind, id: keyId, actor, at }) => {
    if (kind !== 'abort') return
    const nowMs = clock.monotonicMs()
    for (const [id, { seenAtMs }] of recentAborts) {
      if (nowMs - seenAtMs < RETENTION_MS) break
      recentAborts.delete(id)
    }
    recentAborts.getOrInsert(keyId, { abortedBy: { actor, at }, seenAtMs: nowMs })
    resetRequests(keyId)
  })

  const omitAbortedLease = (lease: Lease | null) => (lease && recentAborts.has(lease.keyId) ? null : lease)

  async function searchAuditLog(keyId: string): Promise<Receipt['aborted_by']> {
    const oldestMs = decodeUlidTimeMs(keyId) - MAX_CLOCK_SKEW_MS
    let beforeRevision = Number.MAX_SAFE_INTEGER
    for (let pageCount = 0; pageCount < MAX_AUDIT_PAGES; pageCount++) {
      const entries = await operatorState.listEntries(AUDIT_PAGE_SIZE, beforeRevision)
      const entry = entries.findLast(({ kind, id }) => kind === 'abort' && id === keyId)
      if (entry) return { actor: entry.actor, at: entry.at }
      const oldestEntry = entries[AUDIT_PAGE_SIZE - 1]
      if (!oldestEntry || Date.parse(oldestEntry.at) < oldestMs) break
      beforeRevision = oldestEntry.revision
    }
    return null
  }

  return {
    /** `handler` must reset this process's open requests of `keyId`. */
    setResetHandler(handler: (keyId: string) => void): void {
      resetRequests = handler
    },

    resetRequests: (keyId: string) => resetRequests(keyId),

    /**
     * Returns a finder that omits recently aborted keys. Without it, a lookup that read the lease before the revoke
     * could admit a request after `resetRequests` has run.
     */
    guardLookups: (leases: LeaseFinder): LeaseFinder => ({
      findLease(keyId) {
        const lookup = leases.findLease(keyId)
        return lookup instanceof Promise ? lookup.then(omitAbortedLease) : omitAbortedLease(lookup)
      },
    }),

    /** Resolves once the abort is durable and this replica has applied it. */
    recordAbort: (keyId: string, lease: Lease | null, actor: string) =>
      operatorState.write({
        kind: 'abort',
        id: keyId,
        actor,
        value: {
          repo_slug: lease?.repoSlug ?? null,
          principal_id: lease?.principal.id ?? null,
          spawn_id: lease?.principal.spawn_id ?? null,
        },
      }),

    /** @param wasLive True if the key was live until this request, so that no earlier abort can have completed. */
    findAbort: async (keyId: string, wasLive: boolean): Promise<Receipt['aborted_by']> =>
      recentAborts.get(keyId)?.abortedBy ?? (wasLive ? null : searchAuditLog(keyId).catch(() => null)),
  }
}
