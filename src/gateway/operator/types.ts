import type { Cancel } from '../../ports.ts'
import type { AuditEntry, OperatorRecordKind } from '../../protocol/operator.ts'

export interface OperatorChange {
  kind: OperatorRecordKind
  id: string
  /** A JSON value. Null deletes the record. */
  value: unknown
  actor: string
  expectedRevision?: number | undefined
}

/** Thrown by `OperatorStore.write`. The control plane responds with 409 `stale-revision`. */
export class StaleRevision extends Error {
  readonly actualRevision: number

  constructor(actualRevision: number) {
    super(`expected_revision is not the current revision, ${actualRevision}`)
    this.actualRevision = actualRevision
  }
}

/**
 * Operator state, replicated in memory from the audit log. On PostgreSQL every `findLease` brings it up to date before
 * resolving. A promise rejects with `StoreUnavailable` if the log cannot be reached.
 */
export interface OperatorStore {
  getRevision(): number
  /** The current records of `kind`, by id. The map is live. */
  getRecords<Value>(kind: OperatorRecordKind): ReadonlyMap<string, Value>
  /** Resolves once `change` is durable and applied, and the subscribers have run. */
  write(change: OperatorChange): Promise<AuditEntry>
  /** Calls `onEntry` for each new entry from any replica, in revision order, after applying it. */
  subscribe(onEntry: (entry: AuditEntry) => void): Cancel
  /** Applies the entries that other replicas committed before this call. Call it before building a view. */
  refresh(): Promise<void>
  /** Returns up to `limit` entries with a revision below `beforeRevision`, newest first. */
  listEntries(limit: number, beforeRevision: number): Promise<AuditEntry[]>
}
