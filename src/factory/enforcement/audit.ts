import { join } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import type { Disk } from '../../ports.ts'
import { redactValue } from '../../protocol/secrets.ts'
import { type ChainVerification, verifyChain } from '../workspace/chain.ts'
import { HOST_WORKSPACE } from '../workspace/paths.ts'
import type { EnforcementSettings } from './mode.ts'
import type { EnforcementChange } from './switches.ts'

const DEFAULT_PAGE_RECORDS = 50
const INITIAL_SWITCHES: EnforcementSettings = { gateway_enforcement_canary_repo: '', gateway_enforced_repos: [] }

export interface EnforcementAuditPayload {
  record_kind: 'enforcement-change'
  recorded_at: string
  actor: string
  source: 'cli' | 'api'
  change: EnforcementChange
  /** Switching on is recorded before the write. If the write then fails, a `failed` record follows. */
  outcome: 'committed' | 'failed'
  before: EnforcementSettings
  after: EnforcementSettings
}

export interface EnforcementAuditEntry extends EnforcementAuditPayload {
  seq: number
  /** `before` is not the previous record's `after`: hfroute.json was edited by hand, or a record could not be written. */
  follows_unaudited_change: boolean
}

export interface EnforcementAuditPage extends ChainVerification {
  /** The newest records within `limit`, oldest first. */
  records: EnforcementAuditEntry[]
  /** The `before` value for the next page, or null if there are no older records. */
  next_before: number | null
  /** False if the current switches differ from the last record's `after`. */
  matches_settings: boolean
}

export const getEnforcementAuditPath = (dataRoot: string): string =>
  join(dataRoot, HOST_WORKSPACE, 'enforcement-audit.jsonl')

/** Verifies the whole audit log, and returns up to `limit` of the records whose `seq` is below `before`. */
export async function readEnforcementAudit(
  disk: Disk,
  dataRoot: string,
  { gateway_enforcement_canary_repo, gateway_enforced_repos }: EnforcementSettings,
  { limit = DEFAULT_PAGE_RECORDS, before = Number.POSITIVE_INFINITY }: { limit?: number; before?: number } = {},
): Promise<EnforcementAuditPage> {
  const records: EnforcementAuditEntry[] = []
  let isTruncated = false
  let lastSwitches = INITIAL_SWITCHES
  const verification = await verifyChain(disk, getEnforcementAuditPath(dataRoot), (record) => {
    const payload = record.payload as unknown as EnforcementAuditPayload
    const follows_unaudited_change = payload.outcome === 'committed' && !isDeepStrictEqual(payload.before, lastSwitches)
    lastSwitches = payload.after
    if (record.seq < before && records.push({ seq: record.seq, ...payload, follows_unaudited_change }) > limit) {
      records.shift()
      isTruncated = true
    }
  })
  return {
    ...verification,
    records,
    next_before: isTruncated ? (records[0]?.seq ?? null) : null,
    matches_settings: isDeepStrictEqual(
      lastSwitches,
      redactValue({ gateway_enforcement_canary_repo, gateway_enforced_repos }),
    ),
  }
}
