import type { AuditEntry } from '../../../protocol/operator.ts'
import type { AuditLog } from '../../operator/store.ts'
import type { Database, Statement } from './database.ts'

const SNAPSHOT_STATEMENT = {
  text: `select entry from hfroute_audit where revision = any(
      array(select max(revision) from hfroute_audit where kind <> 'abort' group by kind, id)
      || (select max(revision) from hfroute_audit))
    order by revision`,
}
const NEWER_STATEMENT = {
  name: 'audit-newer',
  text: 'select entry from hfroute_audit where revision > $1 order by revision',
}
const PAGE_STATEMENT = {
  text: 'select entry from hfroute_audit where revision < $2::bigint order by revision desc limit $1',
}
const APPEND_STATEMENT = { name: 'audit-append', text: 'select hfroute_append_audit($1) as appended' }

export function createPostgresAuditLog(database: Database): AuditLog {
  const queryEntries = async (statement: Statement, ...values: number[]): Promise<AuditEntry[]> =>
    (await database.query<{ entry: string }>(statement, ...values)).map(({ entry }) => JSON.parse(entry))

  return {
    readSnapshot: () => queryEntries(SNAPSHOT_STATEMENT),
    readEntriesAfter: (revision) => queryEntries(NEWER_STATEMENT, revision),
    listEntries: (limit, beforeRevision) => queryEntries(PAGE_STATEMENT, limit, beforeRevision),
    async appendEntries(entries) {
      const rows = entries.map((entry) => ({
        revision: entry.revision,
        kind: entry.kind,
        id: entry.id,
        entry: JSON.stringify(entry),
      }))
      const [row] = await database.query<{ appended: boolean }>(APPEND_STATEMENT, JSON.stringify(rows))
      return row?.appended === true
    },
  }
}
