import { catchNotFound, withFile } from '../../io/files.ts'
import type { DiskFile } from '../../ports.ts'
import { redactValue } from '../../protocol/secrets.ts'
import { type RoutingPolicy, routingPolicySchema } from '../policy/schema.ts'
import { type AuditScan, getLineOffset, readAuditRecord } from './audit-scan.ts'
import { diffPolicies, type PolicyChange } from './diff.ts'
import type { AuditPayload, AuditRecord } from './record.ts'
import type { WorkspaceFiles } from './transaction.ts'

export const DEFAULT_PAGE_RECORDS = 50
export const MAX_PAGE_RECORDS = 500
/** The maximum total size of a page's stored lines. A page always contains at least one record. */
export const MAX_PAGE_BYTES = 4 * 1024 * 1024

export interface HistoryQuery {
  limit?: number
  /** Only records with a lower seq. */
  before?: number
  /** Leaves `payload.policies` out. */
  brief?: boolean
}

export interface HistoryEntry extends Pick<AuditRecord, 'seq' | 'recorded_at' | 'record_hash' | 'prev_hash'> {
  payload: Omit<AuditPayload, 'policies'> & Partial<Pick<AuditPayload, 'policies'>>
  policy_count: number
  /** The policies that `payload.diff` names. `before` is null too where the history lacks the prior revision. */
  changes: PolicyChange[]
}

export interface HistoryPage {
  /** The newest records within the page limits, oldest first. Lines with invalid hashes are omitted. */
  records: HistoryEntry[]
  /** There are older records. */
  truncated: boolean
  /** The `before` value for the next page. */
  next_before: number | null
}

export async function readHistoryPage(
  { disk, paths }: WorkspaceFiles,
  audit: AuditScan,
  query: HistoryQuery,
): Promise<HistoryPage> {
  const endSeq = Math.min(query.before ?? Number.POSITIVE_INFINITY, audit.lineEnds.length)
  const minSeq = Math.max(0, endSeq - (query.limit ?? DEFAULT_PAGE_RECORDS))
  let firstSeq = Math.max(0, endSeq - 1)
  while (firstSeq > minSeq && getLineOffset(audit, endSeq) - getLineOffset(audit, firstSeq - 1) <= MAX_PAGE_BYTES)
    firstSeq -= 1

  const readEntries = async (file: DiskFile): Promise<HistoryEntry[]> => {
    const entries: HistoryEntry[] = []
    const priorSeq = audit.revisions.findLastIndex((revision, seq) => seq < firstSeq && revision !== null)
    let prior = priorSeq < 0 ? undefined : redactLegacyRecord(await readAuditRecord(file, audit, priorSeq))?.payload
    for (let seq = firstSeq; seq < endSeq; seq += 1) {
      const record = redactLegacyRecord(await readAuditRecord(file, audit, seq))
      if (record) entries.push(toEntry(record, prior, query.brief))
      if (record?.payload.outcome === 'committed') prior = record.payload
    }
    return entries
  }
  const records = (await catchNotFound(withFile(disk, paths.audit, 'read', readEntries))) ?? []
  return { records, truncated: firstSeq > 0, next_before: firstSeq > 0 ? firstSeq : null }
}

// hfroute redacts records on write. HydraFlow's records, which lack `payload.recorded_at`, used different patterns.
const redactLegacyRecord = (record: AuditRecord | null) => (record?.payload.recorded_at ? record : redactValue(record))

function toEntry(record: AuditRecord, prior: AuditPayload | undefined, brief = false): HistoryEntry {
  const { seq, recorded_at, record_hash, prev_hash, payload } = record
  const { policies, ...summary } = payload
  const before = prior?.new_content_hash === payload.prior_content_hash ? prior.policies : []
  const changes = diffPolicies(before, policies, Object.values(payload.diff).flat())
  const policy_count = policies.length
  return { seq, recorded_at, record_hash, prev_hash, payload: brief ? summary : payload, policy_count, changes }
}

/** The set that a verified record committed as `revision`, redacted, or null. Revision 0 is the empty set. */
export async function readPoliciesAtRevision(
  files: WorkspaceFiles,
  audit: AuditScan,
  revision: number,
): Promise<RoutingPolicy[] | null> {
  if (revision === 0) return []
  const seq = audit.revisions.lastIndexOf(revision)
  if (seq < 0) return null
  const record = await withFile(files.disk, files.paths.audit, 'read', (file) => readAuditRecord(file, audit, seq))
  return record?.payload.new_revision === revision ? record.payload.policies.map(applyPolicyDefaults) : null
}

// A redaction marker can make a value exceed the schema's length limit. Callers reject policies that contain one.
export const applyPolicyDefaults = (stored: RoutingPolicy): RoutingPolicy =>
  routingPolicySchema.safeParse(stored).data ?? stored
