/** `abort` entries are events: they are audited and published, but not retained as state. */
export type OperatorRecordKind = 'account-state' | 'budget' | 'abort'

export interface AuditEntry {
  /** Starts at 1 and has no gaps. */
  revision: number
  at: string
  actor: string
  kind: OperatorRecordKind
  id: string
  /** JSON values. Null if the record did not exist, or was deleted. */
  before: unknown
  after: unknown
}

/** `GET /control/v3/audit?limit=&before=`, newest first. */
export interface AuditView {
  schema_version: 1
  revision: number
  entries: AuditEntry[]
  /** The `before` parameter for the next older page, or null on the last page. */
  next_before: number | null
}
