import type { Command } from 'commander'
import { redactResponse } from '../../factory/api/policy-set-cache.ts'
import { computeBlastRadius } from '../../factory/enforcement/blast-radius.ts'
import { getCanaryRepository, getEnforcementMode } from '../../factory/enforcement/mode.ts'
import { readSettings, requireRepository, type Settings } from '../../factory/settings/settings.ts'
import { HOST_WORKSPACE } from '../../factory/workspace/paths.ts'
import { createSnapshotSource, readPolicyView } from '../../factory/workspace/policy-view.ts'
import { nodeDisk } from '../../node/disk.ts'
import { Failure } from '../../protocol/failure.ts'
import { parseRepository } from '../../protocol/repo.ts'
import { createDataRootOption, createJsonOption, createRepoOption, formatExample, resolveDataRoot } from '../options.ts'
import { printJson, printToStdout } from '../output.ts'
import { describeBlastRadius } from './blast-table.ts'
import {
  type EnforcementFlags,
  formatPatterns,
  reportStatusAfterChange,
  showStatus,
  submitChange,
  warnIfGatewayUnknown,
} from './status.ts'

type CanaryFlags = EnforcementFlags & { repo?: string }

export function defineCommand(command: Command): void {
  const addSubcommand = (name: string, summary: string, exampleCommand: string) =>
    command
      .command(name)
      .description(summary)
      .addOption(createDataRootOption())
      .addOption(createJsonOption())
      .addHelpText('after', formatExample(`hfroute canary ${exampleCommand}`))
  command.addHelpText('after', formatExample('hfroute canary blast-radius', 'hfroute canary arm acme/project-x'))
  addSubcommand('status', 'Show the canary setting and the repositories that the gateway governs', 'status').action(
    showStatus,
  )
  addSubcommand('blast-radius', 'List what arming would move, refuse or pin', 'blast-radius --repo acme/project-x')
    .addOption(createRepoOption())
    .action(showBlastRadius)
  addSubcommand(
    'arm <owner/repo>',
    'Enforce policy on one repository, from its next spawn',
    'arm acme/project-x',
  ).action(runArmCommand)
  addSubcommand('disarm', 'Stop enforcing, from the next spawn', 'disarm').action(runDisarmCommand)
}

async function computeReport(settings: Settings, flags: CanaryFlags) {
  const repo = requireRepository(settings, flags.repo)
  const snapshot = await readPolicyView(createSnapshotSource(nodeDisk, resolveDataRoot(flags)), repo.name)
  return redactResponse(snapshot.set, computeBlastRadius({ settings, repo, snapshot, env: process.env }))
}

async function showBlastRadius(flags: CanaryFlags): Promise<void> {
  const report = await computeReport(await readSettings(nodeDisk, resolveDataRoot(flags)), flags)
  if (flags.json) printJson(report)
  else printToStdout(describeBlastRadius(report))
}

async function runArmCommand(repoArgument: string, flags: CanaryFlags): Promise<void> {
  if (!parseRepository(repoArgument))
    throw new Failure(
      'usage',
      `"${repoArgument.slice(repoArgument.lastIndexOf('@') + 1)}" is not owner/repo`,
      'give one full name: no slug, list or wildcard',
    )
  const settings = await readSettings(nodeDisk, resolveDataRoot(flags))
  const report = await computeReport(settings, { ...flags, repo: repoArgument })
  const { repo } = report
  if (!flags.json) printToStdout(describeOverlap(settings, repo), describeBlastRadius(report), '')
  const expectedRevisions = { [repo]: report.revision, [HOST_WORKSPACE]: report.host_revision }
  const { before } = await submitChange(flags, { change: { action: 'arm', repo }, expectedRevisions })
  const previousRepo = getCanaryRepository(before)
  if (!flags.json)
    printToStdout(
      `Armed ${repo}${previousRepo && previousRepo !== repo ? ` in place of ${previousRepo}` : ''}. To undo: hfroute canary disarm`,
    )
  const status = await reportStatusAfterChange(flags)
  if (flags.json) printJson({ ...status, previous_dial: before.gateway_enforcement_canary_repo, blast_radius: report })
}

/** Describes what arming `repo` does to the canary's present repository, and whether the list already covers `repo`. */
function describeOverlap(settings: Settings, repo: string): string[] {
  const previousRepo = getCanaryRepository(settings)
  const lines: string[] = []
  if (previousRepo && previousRepo !== repo && getEnforcementMode(settings, previousRepo) === 'canary')
    lines.push(
      `Arming ${repo} disarms ${previousRepo}, because the canary covers one repository.`,
      `hint: to enforce both, run: hfroute enforcement enable ${previousRepo} ${repo}`,
    )
  if (getEnforcementMode(settings, repo) === 'enforced')
    lines.push(`${repo} is already enforced through gateway_enforced_repos, so arming it changes none of its spawns.`)
  return lines.length > 0 ? [...lines, ''] : []
}

async function runDisarmCommand(flags: CanaryFlags): Promise<void> {
  const { before, after } = await submitChange(flags, { change: { action: 'disarm' } })
  const previousSetting = before.gateway_enforcement_canary_repo
  const stillEnforced = after.gateway_enforced_repos
  if (!flags.json)
    printToStdout(
      previousSetting
        ? `Disarmed ${previousSetting}. Running spawns keep their keys, and policy is untouched.`
        : 'The canary was not armed.',
      stillEnforced.length > 0
        ? [`Still enforced: ${formatPatterns(stillEnforced)}. To stop that too: hfroute enforcement disable --all`]
        : [],
    )
  const status = await reportStatusAfterChange(flags)
  if (flags.json)
    printJson({ dial: '', state: 'disarmed', enforced_repos: stillEnforced, ...status, previous_dial: previousSetting })
  if (previousSetting) warnIfGatewayUnknown(status, previousSetting)
}
