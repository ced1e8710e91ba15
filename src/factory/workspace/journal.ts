import * as z from 'zod'
import { readBytes } from '../../io/files.ts'
import type { Disk } from '../../ports.ts'
import { deriveId } from '../../protocol/canonical.ts'
import type { PolicySet } from '../policy/schema.ts'
import { type PolicyDiff, RECORD_KINDS } from './record.ts'

const idListSchema = z.array(z.string()).default([])

const intentSchema = z.object({
  schema_version: z.literal(1).default(1),
  mutation_id: z.string(),
  kind: z.enum(RECORD_KINDS),
  repo: z.string(),
  actor: z.string(),
  recorded_at: z.string(),
  prior_revision: z.int().min(0),
  prior_content_hash: z.string().default(''),
  next_revision: z.int().min(0),
  next_content_hash: z.string(),
  target_revision: z.int().nullable().default(null),
  policy_ids: idListSchema,
  added: idListSchema,
  removed: idListSchema,
  changed: idListSchema,
  /** The offset of this transaction's record in the audit log. Absent from HydraFlow's journals. */
  audit_offset_bytes: z.int().min(0).optional(),
})

/**
 * Write-ahead record of a mutation. Durable before the snapshot changes, and deleted once the audit record is durable.
 */
export type JournalIntent = z.output<typeof intentSchema>

export type Journal = JournalIntent | 'none' | 'unreadable'

export async function readJournal(disk: Disk, path: string): Promise<Journal> {
  const bytes = await readBytes(disk, path)
  if (!bytes) return 'none'
  try {
    return intentSchema.parse(JSON.parse(bytes.toString()))
  } catch {
    return 'unreadable'
  }
}

export type MutationMetadata = Pick<JournalIntent, 'kind' | 'repo' | 'actor' | 'recorded_at' | 'target_revision'>

export function buildJournalIntent(
  metadata: MutationMetadata,
  prior: Omit<PolicySet, 'policies'>,
  next: PolicySet,
  diff: PolicyDiff,
  auditOffsetBytes: number,
): JournalIntent {
  return {
    schema_version: 1,
    mutation_id: deriveId(
      'mut',
      `${metadata.repo}|${metadata.actor}|${prior.revision}|${next.content_hash}|${metadata.recorded_at}`,
    ),
    ...metadata,
    prior_revision: prior.revision,
    prior_content_hash: prior.content_hash,
    next_revision: next.revision,
    next_content_hash: next.content_hash,
    policy_ids: next.policies.map(({ id }) => id),
    ...diff,
    audit_offset_bytes: auditOffsetBytes,
  }
}

export const isIntentApplied = (intent: JournalIntent, { revision, content_hash }: PolicySet): boolean =>
  revision === intent.next_revision && content_hash === intent.next_content_hash
