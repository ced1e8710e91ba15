import { createBatcher } from '../../io/batcher.ts'
import { formatIsoTime } from '../../io/time.ts'
import type { Clock } from '../../ports.ts'
import type { AuditEntry, OperatorRecordKind } from '../../protocol/operator.ts'
import { type OperatorChange, type OperatorStore, StaleRevision } from './types.ts'

const MAX_CHANGES_PER_COMMIT = 200

/** The durable log behind an `OperatorStore`. A promise rejects with `StoreUnavailable`. */
export interface AuditLog {
  /** Returns, in revision order, entries that rebuild the current records. The last has the latest revision. */
  readSnapshot(): Promise<AuditEntry[]>
  /** Returns the entries after `revision`, oldest first. Null on a log that only this process writes. */
  readEntriesAfter: ((revision: number) => Promise<AuditEntry[]>) | null
  /** Appends all of `entries`, or none if another replica has taken the first revision. Resolves to true if it did. */
  appendEntries(entries: AuditEntry[]): Promise<boolean>
  listEntries: OperatorStore['listEntries']
}

/** Writes are optimistic: each claims the next revision, and is evaluated again if another replica claimed it first. */
export async function openOperatorStore(clock: Clock, auditLog: AuditLog): Promise<OperatorStore> {
  const recordsByKind = new Map<OperatorRecordKind, Map<string, unknown>>()
  const subscribers = new Set<(entry: AuditEntry) => void>()
  let revision = 0

  const getRecords = (kind: OperatorRecordKind) => recordsByKind.getOrInsertComputed(kind, () => new Map())

  function applyEntries(entries: readonly AuditEntry[]): void {
    for (const entry of entries) {
      // A refresh can return an entry of this replica before its append has resolved.
      if (entry.revision <= revision) continue
      revision = entry.revision
      if (entry.after === null || entry.kind === 'abort') getRecords(entry.kind).delete(entry.id)
      else getRecords(entry.kind).set(entry.id, entry.after)
      for (const onEntry of subscribers) onEntry(entry)
    }
  }

  const { readEntriesAfter } = auditLog
  const enqueueRefresh =
    readEntriesAfter &&
    createBatcher(clock, {
      maxItems: Number.MAX_SAFE_INTEGER,
      async run(callers: undefined[]) {
        applyEntries(await readEntriesAfter(revision))
        return callers
      },
    })
  const refreshState = async () => enqueueRefresh?.(undefined)

  /** Returns one entry or error for each of `changes`, as if they were applied in order. */
  function planChanges(changes: readonly OperatorChange[]): Array<AuditEntry | StaleRevision> {
    const planned: AuditEntry[] = []
    const at = formatIsoTime(clock.nowMs())
    return changes.map(({ kind, id, value, actor, expectedRevision }) => {
      const currentRevision = revision + planned.length
      if (expectedRevision !== undefined && expectedRevision !== currentRevision)
        return new StaleRevision(currentRevision)
      const previous = planned.findLast((entry) => entry.kind === kind && entry.id === id && kind !== 'abort')
      const before = previous ? previous.after : (getRecords(kind).get(id) ?? null)
      const entry = { revision: currentRevision + 1, at, actor, kind, id, before, after: value }
      planned.push(entry)
      return entry
    })
  }

  const enqueueChange = createBatcher(clock, {
    maxItems: MAX_CHANGES_PER_COMMIT,
    async run(changes: OperatorChange[]) {
      for (;;) {
        await refreshState()
        const results = planChanges(changes)
        const entries = results.filter((result): result is AuditEntry => !(result instanceof StaleRevision))
        if (entries.length > 0 && !(await auditLog.appendEntries(entries))) continue
        applyEntries(entries)
        return results
      }
    },
  })

  applyEntries(await auditLog.readSnapshot())
  return {
    getRevision: () => revision,
    getRecords: getRecords as OperatorStore['getRecords'],
    async write(change) {
      const result = await enqueueChange(change)
      if (result instanceof StaleRevision) throw result
      return result
    },
    subscribe(onEntry) {
      subscribers.add(onEntry)
      return () => void subscribers.delete(onEntry)
    },
    refresh: refreshState,
    listEntries: auditLog.listEntries,
  }
}
