import type { Command } from 'commander'
import type { BlastRadius } from '../../factory/enforcement/blast-radius.ts'
import { getCanaryRepository, getEnforcementMode, matchesRepository } from '../../factory/enforcement/mode.ts'
import {
  type EnforcementPreview,
  listMatchingRepositories,
  previewEnforcement,
  resolveDisabledPatterns,
  resolveRepositoryPatterns,
} from '../../factory/operations/preview-enforcement.ts'
import { formatList } from '../../factory/policy/format.ts'
import { readSettings, readSettingsWithoutAccounts } from '../../factory/settings/file.ts'
import { createSnapshotSource } from '../../factory/workspace/policy-view.ts'
import { Failure } from '../../protocol/failure.ts'
import { formatPlural } from '../../protocol/format.ts'
import { parseRepositoryPattern } from '../../protocol/repo.ts'
import { redactValue } from '../../protocol/secrets.ts'
import { quoteShellArgument } from '../../protocol/shell.ts'
import { createDataRootOption, createIntegerParser, createJsonOption, formatExample } from '../options.ts'
import { formatTable, printJson, printToStdout } from '../output.ts'
import { formatBlastTable } from './blast-table.ts'
import { showHistory } from './history.ts'
import {
  createContext,
  type EnforcementFlags,
  formatPatterns,
  reportStatusAfterChange,
  showStatus,
  submitChange,
  warnIfGatewayUnknown,
} from './status.ts'

const MAX_BLAST_TABLES = 5

type SelectionFlags = EnforcementFlags & { all?: boolean }

export function defineCommand(command: Command): void {
  const addSubcommand = (usage: string, summary: string, ...exampleCommands: string[]) =>
    command
      .command(usage)
      .description(summary)
      .addOption(createDataRootOption())
      .addOption(createJsonOption())
      .addHelpText('after', formatExample(...exampleCommands.map((text) => `hfroute enforcement ${text}`)))
  command.addHelpText('after', formatExample('hfroute enforcement enable --all', 'hfroute enforcement disable --all'))
  addSubcommand('status', 'Show which repositories the factory enforces and the gateway governs', 'status').action(
    showStatus,
  )
  addSubcommand(
    'enable [repos...]',
    'Show the blast radius, then enforce policy from the next spawn',
    "enable acme/api 'client/*'",
    'enable --all --dry-run',
  )
    .option('--all', 'every repository, including those added later')
    .option('--dry-run', 'only show the blast radius')
    .action(runEnableCommand)
  addSubcommand(
    'disable [repos...]',
    'Stop enforcing, from the next spawn; needs no server or disk space',
    'disable acme/api',
    'disable --all',
  )
    .option('--all', 'every repository, and the canary too')
    .action(runDisableCommand)
  addSubcommand('history', 'List the changes of the list and the canary, and who made them', 'history --limit 10')
    .option('--limit <n>', 'how many records (default: 50)', createIntegerParser(1, 500))
    .option('--before <record>', 'only records older than this one', createIntegerParser(0))
    .action(showHistory)
}

function assertOneSelection(repoArguments: string[], { all = false }: SelectionFlags): void {
  if (all === repoArguments.length > 0)
    throw new Failure(
      'usage',
      'name one or more repositories, or give --all, but not both',
      "for example: acme/api 'client/*'",
    )
}

async function runEnableCommand(repoArguments: string[], flags: SelectionFlags & { dryRun?: boolean }): Promise<void> {
  assertOneSelection(repoArguments, flags)
  const { ports, dataRoot, env } = createContext(flags)
  const settings = await readSettings(ports.disk, dataRoot)
  const patterns = flags.all ? ['*'] : resolveRepositoryPatterns(settings, repoArguments)
  const reposByTable = new Map<string, string[]>()
  const collectTable = (report: BlastRadius) => {
    if (!flags.json) reposByTable.getOrInsert(JSON.stringify(formatBlastTable(report)), []).push(report.repo)
  }
  const readSnapshot = createSnapshotSource(ports.disk, dataRoot)
  const preview = await previewEnforcement({ settings, env, clock: ports.clock, readSnapshot }, patterns, collectTable)
  if (!flags.json) printToStdout(redactValue(describePreview(preview, reposByTable)))
  if (flags.dryRun)
    return flags.json
      ? printJson({ enabled: false, blast_radius: preview.repos })
      : printToStdout('This was a dry run, so nothing was enabled.')

  await submitChange(flags, {
    change: { action: 'enable', repos: patterns },
    expectedRevisions: preview.expected_revisions,
  })
  const names = listMatchingRepositories(settings, patterns).map(({ name }) => name)
  const undoArguments = flags.all ? '--all' : patterns.map(quoteShellArgument).join(' ')
  if (!flags.json)
    printToStdout(
      `Enforcing ${formatPlural(names.length, 'repository', 'repositories')} from the next spawn. To undo: hfroute enforcement disable ${undoArguments}`,
    )
  const status = await reportStatusAfterChange(flags)
  if (flags.json) printJson({ enabled: true, ...status, blast_radius: preview.repos })
}

function describePreview({ repos }: EnforcementPreview, reposByTable: Map<string, string[]>): string[] {
  if (repos.length === 0) return ['No repository is newly enforced.']
  const tables = [...reposByTable].sort(([, left], [, right]) => right.length - left.length)
  const summaryRows = repos.map(({ repo, revision, snapshot_state, counts }) => [
    repo,
    snapshot_state === 'corrupt' ? 'damaged' : revision,
    counts.move,
    counts.refuse,
    counts.pin,
  ])
  return [
    ...tables
      .slice(0, MAX_BLAST_TABLES)
      .flatMap(([table, names]) => [`Blast radius of ${formatList(names)}:`, '', ...JSON.parse(table), '']),
    ...(tables.length > MAX_BLAST_TABLES
      ? ['Other repositories differ; `hfroute enforcement enable REPO --dry-run` shows each.', '']
      : []),
    ...formatTable([['REPOSITORY', 'REVISION', 'MOVE', 'REFUSED', 'PINNED'], ...summaryRows]),
    '',
  ]
}

async function runDisableCommand(repoArguments: string[], flags: SelectionFlags): Promise<void> {
  assertOneSelection(repoArguments, flags)
  const repos = flags.all ? null : await resolveDisabledArguments(repoArguments, flags)
  const { before, after } = await submitChange(flags, {
    change: repos ? { action: 'disable', repos } : { action: 'disable-all' },
  })
  const [oldList, newList] = [before.gateway_enforced_repos, after.gateway_enforced_repos]
  const disarmedSetting = repos ? '' : before.gateway_enforcement_canary_repo
  const removed = [
    ...oldList.filter((pattern) => !newList.includes(pattern)),
    ...(disarmedSetting ? [disarmedSetting] : []),
  ]
  const canaryRepo = getCanaryRepository(after)
  const lines = [
    removed.length > 0
      ? `Stopped enforcing ${formatPatterns(repos ?? [...new Set(removed)])}. Running spawns keep their keys, and policy is untouched.`
      : `Nothing changed: ${repos ? `gateway_enforced_repos does not cover ${formatList(repos)}` : 'no repository was enforced'}.`,
    newList.some((pattern) => !oldList.includes(pattern)) &&
      `The glob ${formatList(removed)} was replaced by the other repositories that it matches now, so it no longer covers new ones.`,
    newList.length > 0 && `Still enforced: ${formatPatterns(newList)}.`,
    canaryRepo &&
      getEnforcementMode(after, canaryRepo) === 'canary' &&
      `The canary ${repos?.some((pattern) => matchesRepository(pattern, canaryRepo)) ? 'still enforces' : 'is armed for'} ${canaryRepo}. To stop that: hfroute canary disarm`,
  ]
  if (!flags.json) printToStdout(lines.filter((line) => typeof line === 'string'))
  const status = await reportStatusAfterChange(flags)
  if (flags.json)
    printJson({
      enforced_repos: newList,
      ...status,
      previous_enforced_repos: oldList,
      previous_dial: before.gateway_enforcement_canary_repo,
    })
  if (removed.length > 0) warnIfGatewayUnknown(status)
}

/** While the settings are invalid, names cannot be checked against them, and are only parsed. */
async function resolveDisabledArguments(repoArguments: string[], flags: EnforcementFlags): Promise<string[]> {
  const { ports, dataRoot } = createContext(flags)
  const settings = await readSettingsWithoutAccounts(ports.disk, dataRoot).catch((error) =>
    error instanceof Failure ? null : Promise.reject(error),
  )
  if (settings) return resolveDisabledPatterns(settings, repoArguments)
  return repoArguments.map((text) => parseRepositoryPattern(text) ?? text)
}
