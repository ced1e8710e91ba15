import { catchNotFound, readRange, withFile } from '../../io/files.ts'
import { findEndOfCompleteLines } from '../../io/lines.ts'
import type { Disk, DiskFile } from '../../ports.ts'
import { compareStrings } from '../../protocol/text.ts'
import { type ChainRecord, type ChainVerification, parseVerifiedRecord, verifyChain } from '../workspace/chain.ts'
import { getWorkspacePaths } from '../workspace/paths.ts'
import { DIVERGENCES, type Divergence, type ShadowPayload } from './shadow.ts'

const SEARCH_BLOCK_BYTES = 1024 * 1024
const RECORD_ID_PATTERN = /^(?:dec_[0-9a-f]{32}|[0-9A-Z]{26})$/

export type ShadowRecord = ChainRecord<ShadowPayload>

export interface AgreementCounts {
  total: number
  agreed: number
  divergence: Record<Divergence, number>
}

export interface ShadowReport extends AgreementCounts {
  repo: string
  chain: ChainVerification
  first_recorded_at: string | null
  last_recorded_at: string | null
  /** A principal that is not a role is listed under its own name. */
  by_role: Array<AgreementCounts & { role: string }>
  by_mechanism: Array<AgreementCounts & { mechanism: string }>
}

const createEmptyCounts = (): AgreementCounts => ({
  total: 0,
  agreed: 0,
  divergence: Object.fromEntries(DIVERGENCES.map((name) => [name, 0])) as AgreementCounts['divergence'],
})

/** Verifies the shadow log of `repo`, and aggregates every record whose hashes are valid. */
export async function buildShadowReport(disk: Disk, dataRoot: string, repo: string): Promise<ShadowReport> {
  const overall = createEmptyCounts()
  const roles = new Map<string, AgreementCounts>()
  const mechanisms = new Map<string, AgreementCounts>()
  let firstRecordedAt: string | null = null
  let lastRecordedAt: string | null = null

  const chain = await verifyChain(disk, getWorkspacePaths(dataRoot, repo).shadow, (record) => {
    const { divergence, principal_id, actual, proposed } = record.payload as Partial<ShadowPayload>
    if (!divergence || !DIVERGENCES.includes(divergence)) return
    const role = String(proposed?.explanation?.context?.worker_role ?? principal_id)
    for (const counts of [
      overall,
      roles.getOrInsertComputed(role, createEmptyCounts),
      mechanisms.getOrInsertComputed(String(actual?.mechanism), createEmptyCounts),
    ]) {
      counts.total += 1
      counts.divergence[divergence] += 1
      if (divergence === 'none') counts.agreed += 1
    }
    firstRecordedAt ??= record.recorded_at
    lastRecordedAt = record.recorded_at
  })

  const sortEntries = (group: Map<string, AgreementCounts>) =>
    [...group].sort(([left], [right]) => compareStrings(left, right))
  return {
    repo,
    ...overall,
    chain,
    first_recorded_at: firstRecordedAt,
    last_recorded_at: lastRecordedAt,
    by_role: sortEntries(roles).map(([role, counts]) => ({ role, ...counts })),
    by_mechanism: sortEntries(mechanisms).map(([mechanism, counts]) => ({ mechanism, ...counts })),
  }
}

/**
 * Returns the newest intact record with `id`, a decision id or a spawn id, or null. Spawns with identical decisions
 * share a decision id.
 */
export async function findShadowRecord(
  disk: Disk,
  dataRoot: string,
  repo: string,
  id: string,
): Promise<ShadowRecord | null> {
  if (!RECORD_ID_PATTERN.test(id)) return null
  const { shadow } = getWorkspacePaths(dataRoot, repo)
  return catchNotFound(withFile(disk, shadow, 'read', (file) => findLastRecord(file, id)))
}

// Searches from the end of `file`, because most lookups are for active or recent requests.
async function findLastRecord(file: DiskFile, id: string): Promise<ShadowRecord | null> {
  for (let end = await findEndOfCompleteLines(file, (await file.stat()).sizeBytes); end > 0; ) {
    const start = await findEndOfCompleteLines(file, Math.max(0, end - SEARCH_BLOCK_BYTES))
    const block = await readRange(file, start, end - start)
    for (let offset = block.lastIndexOf(id); offset > 0; offset = block.lastIndexOf(id, offset - 1)) {
      const line = block.subarray(block.lastIndexOf('\n', offset) + 1, block.indexOf('\n', offset))
      const record = parseVerifiedRecord(line) as ShadowRecord | null
      if (record && [record.payload.proposed?.decision_id, record.payload.spawn_id].includes(id)) return record
    }
    end = start
  }
  return null
}
