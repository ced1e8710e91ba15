import * as z from 'zod'
import type { RoutingPolicy } from '../policy/schema.ts'
import { type ChainRecord, parsePartialRecord, parseVerifiedRecord } from './chain.ts'

/** The mutation kinds, plus `restore` and `adopt`, which `repair` writes. */
export const RECORD_KINDS = ['create', 'update', 'apply', 'disable', 'rollback', 'restore', 'adopt'] as const
export type RecordKind = (typeof RECORD_KINDS)[number]

/** Policy ids, sorted. */
export interface PolicyDiff {
  added: string[]
  removed: string[]
  changed: string[]
}

export interface AuditPayload {
  record_kind: 'policy-mutation'
  mutation_id: string
  kind: RecordKind
  /** An aborted record has no policies, and its `new_revision` is the unchanged current revision. */
  outcome: 'committed' | 'aborted'
  /** Written by recovery, not by the edit itself. */
  recovered: boolean
  repo: string
  actor: string
  prior_revision: number
  prior_content_hash: string
  new_revision: number
  new_content_hash: string
  target_revision: number | null
  diff: PolicyDiff
  /** The whole resulting set, redacted. */
  policies: RoutingPolicy[]
  /** Aborted records only. */
  snapshot_state?: string
  /** Missing from the records that HydraFlow wrote. */
  recorded_at?: string
  /** The hash of the bytes of `policies.json`. Committed records only; absent from HydraFlow's records. */
  snapshot_file_hash?: string
}

export type AuditRecord = ChainRecord<AuditPayload>

// The elements are not checked: every spawn parses the last record, whose lists can have thousands.
const listSchema = z.custom(Array.isArray)

// The hash guarantees integrity; this schema only distinguishes policy records from other chain records.
const payloadSchema = z.object({
  mutation_id: z.string(),
  outcome: z.enum(['committed', 'aborted']),
  new_revision: z.int().min(0),
  new_content_hash: z.string(),
  diff: z.object({ added: listSchema, removed: listSchema, changed: listSchema }),
  policies: listSchema,
})

const toAuditRecord = (record: ChainRecord<unknown> | null) =>
  record && payloadSchema.safeParse(record.payload).success ? (record as AuditRecord) : null

export const parseAuditRecord = (line: Buffer): AuditRecord | null => toAuditRecord(parseVerifiedRecord(line))

/** Verifies `line` without parsing `policies`, which accounts for most of its size. */
export const parsePartialAuditRecord = (line: Buffer): ChainRecord<Omit<AuditPayload, 'policies'>> | null =>
  toAuditRecord(parsePartialRecord(line, ',"policies":[', '],"prior_content_hash":'))
