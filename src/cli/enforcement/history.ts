import {
  type EnforcementAuditEntry,
  getEnforcementAuditPath,
  readEnforcementAudit,
} from '../../factory/enforcement/audit.ts'
import type { EnforcementSettings } from '../../factory/enforcement/mode.ts'
import { formatList } from '../../factory/policy/format.ts'
import { readSettings } from '../../factory/settings/settings.ts'
import { formatCorruptChainHint } from '../../factory/workspace/chain-append.ts'
import { Failure } from '../../protocol/failure.ts'
import { formatTable, printJson, printToStdout } from '../output.ts'
import { createContext, type EnforcementFlags } from './status.ts'

const UNAUDITED_CHANGE = '(a change with no record)'

export async function showHistory(flags: EnforcementFlags & { limit?: number; before?: number }): Promise<void> {
  const { ports, dataRoot } = createContext(flags)
  const settings = await readSettings(ports.disk, dataRoot)
  const page = await readEnforcementAudit(ports.disk, dataRoot, settings, flags)
  const rows = page.records.flatMap((record) => [
    ...(record.follows_unaudited_change ? [formatUnauditedRow(record.before)] : []),
    formatRecordRow(record),
  ])
  if (!page.matches_settings && flags.before === undefined) rows.push(formatUnauditedRow(settings))
  if (flags.json) printJson(page)
  else if (rows.length === 0) printToStdout('No change of enforcement has been recorded.')
  else
    printToStdout(
      formatTable([['RECORD', 'WHEN', 'WHO', 'VIA', 'WHAT', 'CANARY', 'ENFORCED'], ...rows]),
      page.next_before === null ? [] : ['', `For older records, add --before ${page.next_before}.`],
    )
  if (!page.verified)
    throw new Failure(
      'refused',
      `the enforcement audit is broken at record ${page.broken_at_seq}`,
      formatCorruptChainHint(getEnforcementAuditPath(dataRoot)),
    )
}

const formatSwitches = (switches: EnforcementSettings): string[] => [
  switches.gateway_enforcement_canary_repo || '-',
  formatList(switches.gateway_enforced_repos) || '-',
]

const formatUnauditedRow = (switches: EnforcementSettings): string[] => [
  '-',
  '-',
  '-',
  '-',
  UNAUDITED_CHANGE,
  ...formatSwitches(switches),
]

function formatRecordRow({ seq, recorded_at, actor, source, change, outcome, after }: EnforcementAuditEntry): string[] {
  const targets = 'repo' in change ? ` ${change.repo}` : 'repos' in change ? ` ${formatList(change.repos)}` : ''
  const description = `${change.action}${targets}${outcome === 'failed' ? ' failed' : ''}`
  return [String(seq), recorded_at.replace(/\.\d+/, ''), actor, source, description, ...formatSwitches(after)]
}
