import type { Command } from 'commander'
import { DIVERGENCES } from '../factory/enforcement/shadow.ts'
import { type AgreementCounts, buildShadowReport, findShadowRecord } from '../factory/enforcement/shadow-report.ts'
import { readSettings, requireRepository } from '../factory/settings/settings.ts'
import { formatCorruptChainHint } from '../factory/workspace/chain-append.ts'
import { getWorkspacePaths } from '../factory/workspace/paths.ts'
import { nodeDisk } from '../node/disk.ts'
import { Failure } from '../protocol/failure.ts'
import { createDataRootOption, createJsonOption, createRepoOption, formatExample, resolveDataRoot } from './options.ts'
import { formatTable, printJson, printToStdout } from './output.ts'

const DISAGREEMENTS = DIVERGENCES.filter((name) => name !== 'none')

export function defineCommand(command: Command): void {
  command
    .addOption(createRepoOption())
    .option('--decision <id>', "print the record behind a ledger row's route_decision_id, as JSON")
    .addOption(createDataRootOption())
    .addOption(createJsonOption())
    .addHelpText('after', formatExample('hfroute shadow --repo acme/project-x'))
    .action(showShadowReport)
}

async function showShadowReport(flags: {
  dataRoot?: string
  repo?: string
  decision?: string
  json?: boolean
}): Promise<void> {
  const dataRoot = resolveDataRoot(flags)
  const settings = await readSettings(nodeDisk, dataRoot)
  const repo = requireRepository(settings, flags.repo).name
  if (flags.decision !== undefined) {
    const record = await findShadowRecord(nodeDisk, dataRoot, repo, flags.decision.trim())
    if (record) return printJson(record)
    throw new Failure('refused', `${repo} has no shadow record of ${flags.decision}`, 'check the id and --repo')
  }

  const report = await buildShadowReport(nodeDisk, dataRoot, repo)
  if (flags.json) printJson(report)
  else if (report.total === 0) printToStdout(`No spawn of ${repo} has been recorded.`)
  else
    printToStdout(
      `Policy agreed with the legacy route on ${report.agreed} of ${report.total} spawns of ${repo} (${formatAgreementRate(report)}).`,
      `From ${report.first_recorded_at} to ${report.last_recorded_at}.`,
      '',
      formatAgreementTable(
        'ROLE',
        report.by_role.map((row) => [row.role, row]),
      ),
      '',
      formatAgreementTable(
        'MECHANISM',
        report.by_mechanism.map((row) => [row.mechanism, row]),
      ),
    )
  if (!flags.json && !settings.gateway_route_shadow_enabled)
    printToStdout('', 'gateway_route_shadow_enabled is off, so new spawns are not recorded.')
  if (report.chain.verified) return
  const cause = `the shadow chain is broken at record ${report.chain.broken_at_seq}, so these figures may be wrong`
  throw new Failure('refused', cause, formatCorruptChainHint(getWorkspacePaths(dataRoot, repo).shadow))
}

// Rounds down, so that 100% means `agreed` equals `total`.
const formatAgreementRate = ({ agreed, total }: AgreementCounts): string => `${Math.floor((agreed / total) * 100)}%`

const formatAgreementTable = (heading: string, rows: Array<[string, AgreementCounts]>): string[] =>
  formatTable([
    [heading, 'SPAWNS', 'AGREED', ...DISAGREEMENTS.map((name) => name.toUpperCase())],
    ...rows.map(([name, row]) => [
      name,
      row.total,
      formatAgreementRate(row),
      ...DISAGREEMENTS.map((kind) => row.divergence[kind]),
    ]),
  ])
